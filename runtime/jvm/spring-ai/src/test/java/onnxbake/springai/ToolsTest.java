package onnxbake.springai;

import static onnxbake.ToolModel.BUNDLE;
import static onnxbake.ToolModel.CALLING;
import static onnxbake.ToolModel.seeded;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import onnxbake.GenerateOptions;
import onnxbake.IncompleteAnswerException;
import onnxbake.Message;
import onnxbake.ToolCall;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.messages.AssistantMessage;
import org.springframework.ai.chat.messages.ToolResponseMessage;
import org.springframework.ai.chat.messages.ToolResponseMessage.ToolResponse;
import org.springframework.ai.chat.messages.UserMessage;
import org.springframework.ai.chat.model.ChatResponse;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.support.ToolCallbacks;
import org.springframework.ai.tool.annotation.Tool;

@Timeout(300)
class ToolsTest {
  /** It makes several calls if it must, and otherwise writes a text. */
  private static final GenerateOptions SEVERAL =
      seeded(
          CALLING,
          it -> {
            AssistantMessage free = said(turn(it, "auto"));
            return !free.hasToolCalls()
                && !free.getText().isEmpty()
                && said(turn(it, "required")).getToolCalls().size() > 1;
          });

  private final Home home = new Home();

  static class Home {
    final List<String> done = new ArrayList<>();

    @Tool(description = "Switches the lamp.")
    String lamp(boolean on) {
      done.add("lamp " + on);
      return "switched";
    }

    @Tool
    String time() {
      done.add("time");
      return "noon";
    }
  }

  @Test
  void aClientRunsEachCallAndThenAnswersTheSameWhenItStreams() {
    String answer = asking(SEVERAL, "required").call().content();
    List<String> done = List.copyOf(home.done);
    assertThat(answer).isNotEmpty();
    assertThat(done).hasSizeGreaterThan(1);

    home.done.clear();
    var pieces = asking(SEVERAL, "required").stream().content();
    assertThat(String.join("", pieces.toIterable())).isEqualTo(answer);
    assertThat(home.done).isEqualTo(done);
  }

  @Test
  void aChoiceNamesTheToolOrForbidsAll() {
    var calling = seeded(CALLING, it -> turn(it, "auto").hasToolCalls());
    asking(calling, "none").call().content();
    assertThat(home.done).isEmpty();
    assertThat(said(turn(SEVERAL, "time")).getToolCalls())
        .extracting(AssistantMessage.ToolCall::name)
        .containsExactly("time");
  }

  @Test
  void aTurnWithCallsHasItsFinishReasonAndAnIdForEach() {
    ChatResponse response = turn(SEVERAL, "required");
    assertThat(response.getResult().getMetadata().getFinishReason()).isEqualTo("TOOL_CALLS");
    assertThat(said(response).getToolCalls())
        .extracting(AssistantMessage.ToolCall::id)
        .doesNotHaveDuplicates();
  }

  @Test
  void theModelReadsTheCallsAndTheirResultsInTheOrderOfTheCalls() {
    var lamp = new AssistantMessage.ToolCall("b", "function", "lamp", "{\"on\":true}");
    var time = new AssistantMessage.ToolCall("a", "function", "time", "");
    var results =
        List.of(new ToolResponse("a", "time", "noon"), new ToolResponse("b", "lamp", "lit"));
    var history =
        new Prompt(
            new UserMessage("Hi"),
            AssistantMessage.builder().content("Wait.").toolCalls(List.of(lamp, time)).build(),
            ToolResponseMessage.builder().responses(results).build());
    var calls = List.of(ToolCall.of("lamp", "{\"on\": true}"), ToolCall.of("time", "{}"));
    var own =
        List.of(
            Message.user("Hi"),
            Message.assistant("Wait.", calls),
            Message.tool("lit"),
            Message.tool("noon"));
    var greedy = new GenerateOptions().withMinNewTokens(8).withMaxNewTokens(8);
    ChatResponse found = new OnnxbakeChatModel(BUNDLE, greedy).call(history);
    assertThat(said(found).getText()).isEqualTo(BUNDLE.respond(own, greedy).content());
    assertThat(found.getMetadata().getUsage().getPromptTokens())
        .isEqualTo(BUNDLE.respond(own, greedy).inputIds().length);
  }

  @Test
  void aCallThatIsCutOffIsAnErrorAndIsNeverRun() {
    int whole = turn(SEVERAL, "required").getMetadata().getUsage().getCompletionTokens();
    var request = asking(SEVERAL.withMaxNewTokens(whole - 6), "required");
    assertThatThrownBy(() -> request.call().content())
        .isInstanceOf(IncompleteAnswerException.class);
    assertThatThrownBy(() -> request.stream().content().blockLast())
        .hasMessageContaining("before a call of a tool was whole");
    assertThat(home.done).isEmpty();
  }

  @Test
  void theReasoningIsInTheMetadataAndGrowsInAStream() {
    var options = seeded(CALLING, it -> reasoning(turn(it, "time")).length() > 8);
    var model = new OnnxbakeChatModel(BUNDLE, options.withChunkTokens(1));
    List<ChatResponse> pieces = model.stream(hi("time")).collectList().block();
    String whole = reasoning(turn(options, "time"));
    assertThat(pieces).hasSizeGreaterThan(2).allMatch(it -> said(it).getText().isEmpty());
    assertThat(pieces)
        .extracting(ToolsTest::reasoning)
        .allMatch(whole::startsWith)
        .endsWith(whole, whole);
    assertThat(pieces)
        .filteredOn(ChatResponse::hasToolCalls)
        .containsExactly(pieces.get(pieces.size() - 1));
  }

  private ChatClient.ChatClientRequestSpec asking(GenerateOptions options, String choice) {
    return ChatClient.create(new OnnxbakeChatModel(BUNDLE, options))
        .prompt("Hi")
        .tools(home)
        .options(OnnxbakeChatOptions.builder().toolChoice(choice));
  }

  /** Returns one turn, whose calls nobody runs. */
  private static ChatResponse turn(GenerateOptions options, String choice) {
    return new OnnxbakeChatModel(BUNDLE, options).call(hi(choice));
  }

  private static Prompt hi(String choice) {
    var tools = ToolCallbacks.from(new Home());
    return new Prompt(
        "Hi", OnnxbakeChatOptions.builder().toolCallbacks(tools).toolChoice(choice).build());
  }

  private static AssistantMessage said(ChatResponse response) {
    return response.getResult().getOutput();
  }

  private static String reasoning(ChatResponse response) {
    return Objects.toString(said(response).getMetadata().get("reasoningContent"), "");
  }
}
