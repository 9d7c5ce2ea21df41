package onnxbake.langchain4j;

import static onnxbake.ToolModel.BUNDLE;
import static onnxbake.ToolModel.CALLING;
import static onnxbake.ToolModel.seeded;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.langchain4j.agent.tool.P;
import dev.langchain4j.agent.tool.Tool;
import dev.langchain4j.agent.tool.ToolExecutionRequest;
import dev.langchain4j.agent.tool.ToolSpecifications;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.data.message.ToolExecutionResultMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.ToolChoice;
import dev.langchain4j.model.chat.response.ChatModelStreamingEvent;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.CompleteResponse;
import dev.langchain4j.model.chat.response.CompleteToolCall;
import dev.langchain4j.model.chat.response.PartialThinking;
import dev.langchain4j.model.chat.response.PartialToolCall;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.service.AiServices;
import dev.langchain4j.service.Result;
import dev.langchain4j.service.TokenStream;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Flow;
import onnxbake.GenerateOptions;
import onnxbake.IncompleteAnswerException;
import onnxbake.Message;
import onnxbake.ToolCall;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(300)
class ToolsTest {
  private static final GenerateOptions SEVERAL =
      seeded(CALLING, it -> required(it).toolExecutionRequests().size() > 1);

  private final Home home = new Home();
  private final List<Object> heard = new ArrayList<>();

  interface Assistant {
    Result<String> answer(String text);

    TokenStream stream(String text);
  }

  static class Home {
    final List<String> done = new ArrayList<>();

    @Tool("Switches the lamp.")
    String lamp(@P(name = "on", value = "Whether it shines") boolean on) {
      return record("lamp " + on);
    }

    @Tool("Plans a visit.")
    String visit(@P(name = "day", value = "When", required = false) LocalDate day) {
      return record("visit " + day);
    }

    @Tool
    String time() {
      return record("time");
    }

    private String record(String deed) {
      done.add(deed);
      return deed;
    }
  }

  @Test
  void anAiServiceRunsEachCallAndThenAnswersTheSameWhenItStreams() {
    Result<String> answer = assistant(SEVERAL).answer("Hi");
    List<String> done = List.copyOf(home.done);
    assertThat(done).hasSizeGreaterThan(1).hasSameSizeAs(answer.toolExecutions());
    assertThat(answer.toolExecutions()).extracting(it -> it.request().id()).doesNotHaveDuplicates();
    assertThat(answer.intermediateResponses())
        .extracting(ChatResponse::finishReason)
        .containsExactly(FinishReason.TOOL_EXECUTION);

    home.done.clear();
    var end = new CompletableFuture<ChatResponse>();
    assistant(SEVERAL).stream("Hi")
        .onPartialResponse(heard::add)
        .onCompleteResponse(end::complete)
        .onError(end::completeExceptionally)
        .start();
    assertThat(end.join().aiMessage().text()).isNotEmpty().isEqualTo(answer.content());
    assertThat(String.join("", heard.toArray(String[]::new))).isEqualTo(answer.content());
    assertThat(home.done).isEqualTo(done);
  }

  @Test
  void theArgumentsAlwaysConvertAndAnOptionalOneMayBeLeftOut() {
    for (int seed = 0; seed < 16; seed++) {
      var executions = assistant(CALLING.withSeed(seed)).answer("Hi").toolExecutions();
      assertThat(executions).isNotEmpty().noneMatch(it -> it.hasFailed());
    }
    assertThat(home.done).contains("visit null").anyMatch(it -> it.matches("visit .*-.*-.*"));
  }

  @Test
  void theModelReadsTheCallsAndTheirResultsInTheOrderOfTheCalls() {
    var lamp =
        ToolExecutionRequest.builder().id("b").name("lamp").arguments("{\"on\":true}").build();
    var time = ToolExecutionRequest.builder().id("a").name("time").build();
    List<ChatMessage> history =
        List.of(
            UserMessage.from("Hi"),
            AiMessage.from("Wait.", List.of(lamp, time)),
            ToolExecutionResultMessage.from(time, "noon"),
            ToolExecutionResultMessage.from(lamp, "lit"));
    var calls = List.of(ToolCall.of("lamp", "{\"on\": true}"), ToolCall.of("time", "{}"));
    var own =
        List.of(
            Message.user("Hi"),
            Message.assistant("Wait.", calls),
            Message.tool("lit"),
            Message.tool("noon"));
    var greedy = new GenerateOptions().withMinNewTokens(8).withMaxNewTokens(8);
    ChatResponse found = model(greedy).chat(history);
    assertThat(found.aiMessage().text()).isEqualTo(BUNDLE.respond(own, greedy).content());
    assertThat(found.tokenUsage().inputTokenCount())
        .isEqualTo(BUNDLE.respond(own, greedy).inputIds().length);
  }

  @Test
  void aCallThatIsCutOffIsAnErrorAndIsNeverRun() {
    int whole = model(SEVERAL).chat(hi(ToolChoice.REQUIRED)).tokenUsage().outputTokenCount();
    Assistant assistant = assistant(SEVERAL.withMaxNewTokens(whole - 6));
    assertThatThrownBy(() -> assistant.answer("Hi")).isInstanceOf(IncompleteAnswerException.class);
    assistant.stream("Hi").onPartialResponse(heard::add).onError(heard::add).start();
    assertThat(heard).singleElement().isInstanceOf(IncompleteAnswerException.class);
    assertThat(home.done).isEmpty();
  }

  @Test
  void aSubscriberGetsTheReasoningInPiecesAndThenEachCall() {
    var options =
        seeded(
            CALLING, it -> required(it).thinking() != null && required(it).thinking().length() > 8);
    AiMessage expected = required(options);
    assertThat(expected.text()).isNull();
    var events = eventsOf(streaming(options.withChunkTokens(1)).chat(hi(ToolChoice.REQUIRED)));
    AiMessage found =
        ((CompleteResponse) events.remove(events.size() - 1)).chatResponse().aiMessage();
    assertThat(found.thinking()).isEqualTo(expected.thinking());
    var requests = found.toolExecutionRequests();
    assertThat(requests).hasSameSizeAs(expected.toolExecutionRequests());
    for (int index = requests.size() - 1; index >= 0; index--) {
      assertThat(events.remove(events.size() - 1))
          .isEqualTo(new CompleteToolCall(index, requests.get(index)));
      var part = (PartialToolCall) events.remove(events.size() - 1);
      assertThat(part.partialArguments()).isEqualTo(requests.get(index).arguments());
    }
    var pieces = events.stream().map(it -> ((PartialThinking) it).text()).toList();
    assertThat(pieces).hasSizeGreaterThan(1);
    assertThat(String.join("", pieces)).isEqualTo(expected.thinking());
  }

  /** The first turn must call, and the next must answer. */
  private Assistant assistant(GenerateOptions options) {
    return AiServices.builder(Assistant.class)
        .chatModel(model(options))
        .streamingChatModel(streaming(options))
        .tools(home)
        .chatRequestTransformer(
            request -> {
              var choice = request.messages().size() == 1 ? ToolChoice.REQUIRED : ToolChoice.NONE;
              var own =
                  ChatRequestParameters.builder()
                      .toolChoice(choice)
                      .toolSpecifications(hi(choice).toolSpecifications())
                      .build();
              return ChatRequest.builder().messages(request.messages()).parameters(own).build();
            })
        .build();
  }

  private static AiMessage required(GenerateOptions options) {
    return model(options).chat(hi(ToolChoice.REQUIRED)).aiMessage();
  }

  private static ChatRequest hi(ToolChoice choice) {
    return ChatRequest.builder()
        .messages(UserMessage.from("Hi"))
        .toolSpecifications(ToolSpecifications.toolSpecificationsFrom(Home.class))
        .toolChoice(choice)
        .build();
  }

  private static ChatModel model(GenerateOptions options) {
    return OnnxbakeChatModel.builder(BUNDLE).defaultOptions(options).build();
  }

  private static StreamingChatModel streaming(GenerateOptions options) {
    return OnnxbakeStreamingChatModel.builder(BUNDLE)
        .defaultOptions(options)
        .executor(Runnable::run)
        .build();
  }

  private static List<ChatModelStreamingEvent> eventsOf(
      Flow.Publisher<ChatModelStreamingEvent> answer) {
    var all = new CompletableFuture<List<ChatModelStreamingEvent>>();
    answer.subscribe(
        new Flow.Subscriber<>() {
          private final List<ChatModelStreamingEvent> events = new ArrayList<>();

          @Override
          public void onSubscribe(Flow.Subscription subscription) {
            subscription.request(Long.MAX_VALUE);
          }

          @Override
          public void onNext(ChatModelStreamingEvent event) {
            events.add(event);
          }

          @Override
          public void onError(Throwable error) {
            all.completeExceptionally(error);
          }

          @Override
          public void onComplete() {
            all.complete(events);
          }
        });
    return all.join();
  }
}
