package onnxbake.springai;

import static onnxbake.springai.Tiny.CHAT;
import static onnxbake.springai.Tiny.SAMPLING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.Map;
import onnxbake.GenerateOptions;
import onnxbake.IncompleteAnswerException;
import onnxbake.InputException;
import onnxbake.KeptPrompts;
import onnxbake.Message;
import onnxbake.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.client.advisor.MessageChatMemoryAdvisor;
import org.springframework.ai.chat.memory.ChatMemory;
import org.springframework.ai.chat.memory.MessageWindowChatMemory;
import org.springframework.ai.chat.model.ChatResponse;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.util.MimeTypeUtils;

@Timeout(120)
class ChatTest {
  private final OnnxbakeChatModel model = new OnnxbakeChatModel(CHAT, SAMPLING);
  private final ChatClient client = ChatClient.create(model);

  static class Clock {
    @Tool
    String time() {
      return "noon";
    }
  }

  @Test
  void aChoiceThatTheLimitCutsIsAnError() {
    var cut = new GenerateOptions().withChoices("shipping and handling").withMaxNewTokens(2);
    var choosing = new OnnxbakeChatModel(CHAT, cut);
    assertThatThrownBy(() -> choosing.call("Hi")).isInstanceOf(IncompleteAnswerException.class);
    assertThatThrownBy(choosing.stream("Hi")::blockLast)
        .isInstanceOf(IncompleteAnswerException.class);
  }

  @Test
  void aClientWithMemoryGetsWhatAConversationGets() {
    var memory =
        MessageChatMemoryAdvisor.builder(MessageWindowChatMemory.builder().build()).build();
    ChatClient remembering =
        ChatClient.builder(model)
            .defaultSystem("Be brief.")
            .defaultAdvisors(it -> it.advisors(memory).param(ChatMemory.CONVERSATION_ID, "one"))
            .build();
    try (var talk = CHAT.conversation("Be brief.", SAMPLING)) {
      for (String text : List.of("Hi 😀", "And?")) {
        ChatResponse response = remembering.prompt(text).call().chatResponse();
        assertThat(text(response)).isNotEmpty().isEqualTo(talk.send(text));
        assertEnding(response, "LENGTH", talk.lastResult());
      }
    }
  }

  @Test
  void aStreamHasTheBundlesPiecesAndThenTheUsage() {
    var piecewise = SAMPLING.withChunkTokens(1);
    var request =
        client
            .prompt("Hi")
            .system("Be brief.")
            .options(OnnxbakeChatOptions.builder().generateOptions(piecewise));
    var messages = List.of(Message.system("Be brief."), Message.user("Hi"));
    assertThat(request.stream().content().collectList().block())
        .hasSizeGreaterThan(1)
        .isEqualTo(CHAT.stream(messages, piecewise).toList());
    Result whole = CHAT.runChat(messages, SAMPLING).get(0);
    assertEnding(request.stream().chatResponse().blockLast(), "LENGTH", whole);
  }

  @Test
  void aStreamRunsOffTheCallersThreadAndCanBeLeft() {
    var endless = SAMPLING.withChunkTokens(1).withMinNewTokens(400).withMaxNewTokens(400);
    var threads =
        new OnnxbakeChatModel(CHAT, endless).stream("Hi").map(piece -> Thread.currentThread());
    assertThat(threads.take(2).collectList().block())
        .hasSize(2)
        .doesNotContain(Thread.currentThread());
  }

  @Test
  void eachOptionOverridesTheDefaultsFromAClientAndFromAPrompt() {
    String usual = model.call("Hi");
    Map<ChatOptions.Builder<?>, GenerateOptions> pairs =
        Map.of(
            ChatOptions.builder().temperature(0.0), SAMPLING.withTemperature(0),
            ChatOptions.builder().topK(2), SAMPLING.withTopK(2),
            ChatOptions.builder().topP(0.1), SAMPLING.withTopP(0.1),
            ChatOptions.builder().maxTokens(5), SAMPLING.withMaxNewTokens(5));
    pairs.forEach(
        (given, own) ->
            assertThat(client.prompt("Hi").options(given).call().content())
                .isEqualTo(text(model.call(new Prompt("Hi", given.build()))))
                .isEqualTo(CHAT.generate("Hi", own))
                .isNotEqualTo(usual));
  }

  @Test
  void aRequestsOwnOptionsOverrideTheModelsOneByOne() {
    var defaults = OnnxbakeChatOptions.builder().generateOptions(SAMPLING).maxTokens(20).build();
    var limited = new OnnxbakeChatModel(CHAT, defaults, ObservationRegistry.NOOP);
    var own =
        OnnxbakeChatOptions.builder().generateOptions(new GenerateOptions().withMaxNewTokens(6));
    assertThat(ChatClient.create(limited).prompt("Hi").options(own).call().content())
        .isEqualTo(text(limited.call(new Prompt("Hi", own.build()))))
        .isEqualTo(CHAT.generate("Hi", SAMPLING.withMaxNewTokens(6)))
        .isNotEqualTo(limited.call("Hi"));
  }

  @Test
  void aStopSequenceEndsTheAnswer() {
    String stop = model.call("Hi").replaceAll("[^a-z]", "").substring(0, 1);
    var options = ChatOptions.builder().stopSequences(List.of(stop));
    ChatResponse response = client.prompt("Hi").options(options).call().chatResponse();
    Result own = CHAT.run("Hi", SAMPLING.withStop(stop)).get(0);
    assertThat(text(response)).isEqualTo(own.output());
    assertEnding(response, "STOP", own);
  }

  @Test
  void severalSequencesAreSeveralGenerations() {
    var several = SAMPLING.withNumReturnSequences(2);
    assertThat(new OnnxbakeChatModel(CHAT, several).call(new Prompt("Hi")).getResults())
        .extracting(generation -> generation.getOutput().getText())
        .isEqualTo(CHAT.run("Hi", several).stream().map(Result::output).toList());
  }

  @Test
  void aModelReusesOnlyItsOwnPromptsUnlessACallSaysOtherwise() {
    Runnable usual = () -> client.prompt("Hi").call().content();
    long one = KeptPrompts.after(CHAT, usual);
    assertThat(one).isPositive();
    assertThat(KeptPrompts.after(CHAT, usual, () -> model.call("Hi"))).isEqualTo(one);
    assertThat(KeptPrompts.after(CHAT, () -> model.stream("Hi").blockLast())).isPositive();
    Runnable other = () -> new OnnxbakeChatModel(CHAT, SAMPLING).call("Hi");
    assertThat(KeptPrompts.after(CHAT, usual, other)).isEqualTo(2 * one);
    var copy = new OnnxbakeChatModel(CHAT, model.getOptions(), ObservationRegistry.NOOP);
    assertThat(KeptPrompts.after(CHAT, usual, () -> copy.call("Hi"))).isEqualTo(2 * one);
    var own = new GenerateOptions();
    assertThat(KeptPrompts.after(CHAT, usual, asking(own.withPromptCache("a tenant"))))
        .isGreaterThan(one);
    assertThat(KeptPrompts.after(CHAT, asking(own.withoutPromptCache()))).isZero();
  }

  private Runnable asking(GenerateOptions own) {
    var options = OnnxbakeChatOptions.builder().generateOptions(own);
    return () -> client.prompt("Hi").options(options).call().content();
  }

  @Test
  void whatNoBundleCanDoIsRefusedByName() {
    assertRefused("--with tools", () -> client.prompt("Hi").tools(new Clock()).call().content());
    assertRefused(
        "tools", () -> client.prompt("Hi").tools(new Clock()).stream().content().blockLast());
    var picture = new ByteArrayResource(new byte[] {1});
    var media = client.prompt().user(it -> it.text("Hi").media(MimeTypeUtils.IMAGE_PNG, picture));
    assertRefused("media", () -> media.call().content());
    assertRefused("frequencyPenalty", ChatOptions.builder().frequencyPenalty(0.5));
    assertRefused("presencePenalty", ChatOptions.builder().presencePenalty(0.5));
    assertRefused("the model other", ChatOptions.builder().model("other"));
    assertRefused("--task generate", () -> new OnnxbakeChatModel(Tiny.EMBEDDER));
  }

  @Test
  void aBadValueIsAnErrorOfTheCallOrOfTheStream() {
    var request = client.prompt("Hi").options(ChatOptions.builder().topP(1.5));
    assertThatThrownBy(() -> request.call().content()).isInstanceOf(InputException.class);
    var pieces = request.stream().content();
    assertThatThrownBy(pieces::blockLast).hasMessageContaining("top_p must be");
  }

  private void assertRefused(String words, ChatOptions.Builder<?> options) {
    assertRefused(words, () -> client.prompt("Hi").options(options).call().content());
  }

  private static void assertRefused(String words, Runnable call) {
    assertThatThrownBy(call::run)
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(words);
  }

  private static void assertEnding(ChatResponse response, String reason, Result own) {
    assertThat(response.getResult().getMetadata().getFinishReason()).isEqualTo(reason);
    assertThat(response.getMetadata().getModel()).isEqualTo(CHAT.model());
    var usage = response.getMetadata().getUsage();
    assertThat(usage.getPromptTokens()).isEqualTo(own.inputIds().length);
    assertThat(usage.getCompletionTokens()).isEqualTo(own.outputIds().length);
  }

  private static String text(ChatResponse response) {
    return response.getResult().getOutput().getText();
  }
}
