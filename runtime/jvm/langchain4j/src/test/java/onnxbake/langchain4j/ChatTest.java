package onnxbake.langchain4j;

import static java.util.concurrent.TimeUnit.SECONDS;
import static onnxbake.langchain4j.Bundles.SAMPLING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.langchain4j.agent.tool.Tool;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.memory.chat.MessageWindowChatMemory;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.model.output.TokenUsage;
import dev.langchain4j.service.AiServices;
import dev.langchain4j.service.Result;
import java.util.List;
import java.util.Map;
import onnxbake.Bundle;
import onnxbake.BundleException;
import onnxbake.GenerateOptions;
import onnxbake.IncompleteAnswerException;
import onnxbake.InputException;
import onnxbake.KeptPrompts;
import org.junit.jupiter.api.Test;

class ChatTest {
  private final Bundle bundle = Bundles.chat();
  private final ChatModel model =
      OnnxbakeChatModel.builder(bundle).defaultOptions(SAMPLING).build();

  interface Assistant {
    @dev.langchain4j.service.SystemMessage("Be brief.")
    Result<String> answer(String text);
  }

  static class Clock {
    @Tool
    String time() {
      return "noon";
    }
  }

  @Test
  void anAiServiceWithMemoryGetsWhatAConversationGets() {
    Assistant assistant =
        AiServices.builder(Assistant.class)
            .chatModel(model)
            .chatMemory(MessageWindowChatMemory.withMaxMessages(10))
            .build();
    try (var talk = bundle.conversation("Be brief.", SAMPLING)) {
      for (String text : List.of("Hi 😀", "And?")) {
        Result<String> answer = assistant.answer(text);
        assertThat(answer.content()).isNotEmpty().isEqualTo(talk.send(text));
        var own = talk.lastResult();
        assertThat(answer.tokenUsage())
            .isEqualTo(new TokenUsage(own.inputIds().length, own.outputIds().length));
      }
    }
  }

  @Test
  void eachParameterOverridesTheDefaults() {
    String usual = model.chat("Hi");
    Map<ChatRequest.Builder, GenerateOptions> pairs =
        Map.of(
            hi().temperature(0.0), SAMPLING.withTemperature(0),
            hi().topK(2), SAMPLING.withTopK(2),
            hi().topP(0.1), SAMPLING.withTopP(0.1),
            hi().maxOutputTokens(5), SAMPLING.withMaxNewTokens(5));
    pairs.forEach(
        (request, options) ->
            assertThat(model.chat(request.build()).aiMessage().text())
                .isEqualTo(bundle.generate("Hi", options))
                .isNotEqualTo(usual));
  }

  @Test
  void aRequestOverridesDefaultParametersWhichOverrideDefaultOptions() throws Exception {
    ChatModel limited =
        OnnxbakeChatModel.builder(bundle)
            .defaultOptions(SAMPLING)
            .defaultRequestParameters(ChatRequestParameters.builder().maxOutputTokens(6).build())
            .build();
    assertThat(limited.chat(hi().build()).tokenUsage().outputTokenCount()).isEqualTo(6);
    var later = limited.chatAsync(hi().maxOutputTokens(5).build());
    assertThat(later.get(60, SECONDS).tokenUsage().outputTokenCount()).isEqualTo(5);
  }

  @Test
  void aModelReusesOnlyItsOwnPromptsUnlessItsOptionsSayOtherwise() {
    long one = KeptPrompts.after(bundle, () -> model.chat("Hi"));
    assertThat(one).isPositive();
    assertThat(KeptPrompts.after(bundle, () -> model.chat("Hi"), () -> model.chat("Hi")))
        .isEqualTo(one);
    assertThat(KeptPrompts.after(bundle, newModel(SAMPLING), newModel(SAMPLING)))
        .isEqualTo(2 * one);
    var shared = SAMPLING.withPromptCache("a tenant");
    assertThat(KeptPrompts.after(bundle, newModel(shared), newModel(shared))).isBetween(1L, one);
    assertThat(KeptPrompts.after(bundle, newModel(SAMPLING.withoutPromptCache()))).isZero();
  }

  private Runnable newModel(GenerateOptions options) {
    return () -> OnnxbakeChatModel.builder(bundle).defaultOptions(options).build().chat("Hi");
  }

  @Test
  void theFinishReasons() {
    var whole = model.chat(hi().build());
    assertThat(whole.finishReason()).isEqualTo(FinishReason.LENGTH);
    String text = whole.aiMessage().text();
    String stop = text.replaceAll("[^a-z]", "").substring(0, 1);
    var stopped = model.chat(hi().stopSequences(List.of(stop)).build());
    assertThat(stopped.finishReason()).isEqualTo(FinishReason.STOP);
    assertThat(stopped.aiMessage().text()).isEqualTo(text.substring(0, text.indexOf(stop)));

    var greedy = new GenerateOptions().withMaxNewTokens(3);
    long first = bundle.run("Hi", greedy).get(0).outputIds()[0];
    ChatModel ending =
        OnnxbakeChatModel.builder(bundle).defaultOptions(greedy.withEosTokenId(first)).build();
    assertThat(ending.chat(hi().build()).finishReason()).isEqualTo(FinishReason.STOP);
  }

  @Test
  void aChoiceThatTheLimitCutsIsAnError() {
    var choice = new GenerateOptions().withChoices("shipping and handling");
    ChatModel choosing = OnnxbakeChatModel.builder(bundle).defaultOptions(choice).build();
    assertThat(choosing.chat("Hi")).isEqualTo("shipping and handling");
    assertThatThrownBy(() -> choosing.chat(hi().maxOutputTokens(2).build()))
        .isInstanceOf(IncompleteAnswerException.class);
  }

  @Test
  void aBundleWithoutMessagesTakesOneTextAndNamesTheFlagForMore() {
    Bundle t5 = Bundles.tiny("stream-t5.onnx");
    ChatModel plain = OnnxbakeChatModel.builder(t5).defaultOptions(SAMPLING).build();
    assertThat(plain.chat("Hi")).isEqualTo(t5.generate("Hi", SAMPLING));
    assertThatThrownBy(() -> plain.chat(SystemMessage.from("Be brief."), UserMessage.from("Hi")))
        .isInstanceOf(BundleException.class)
        .hasMessageContaining("--with messages");
  }

  @Test
  void whatNoBundleCanDoIsRefusedByName() {
    Assistant withTools =
        AiServices.builder(Assistant.class).chatModel(model).tools(new Clock()).build();
    assertRefused("--with tools", () -> withTools.answer("When?"));
    assertRefused("frequencyPenalty", () -> model.chat(hi().frequencyPenalty(0.5).build()));
    assertRefused("presencePenalty", () -> model.chat(hi().presencePenalty(0.5).build()));
    assertRefused("the name of a user", () -> model.chat(UserMessage.from("Ann", "Hi")));
    ChatModel several =
        OnnxbakeChatModel.builder(bundle)
            .defaultOptions(SAMPLING.withNumReturnSequences(2))
            .build();
    assertRefused("num_return_sequences", () -> several.chat("Hi"));
    var harmless = hi().frequencyPenalty(0.0).modelName(bundle.model()).build();
    assertThat(model.chat(harmless).aiMessage().text()).isEqualTo(model.chat("Hi"));
  }

  @Test
  void aBadValueOrBundleIsNamed() {
    assertThatThrownBy(() -> model.chat(hi().topP(1.5).build()))
        .isInstanceOf(InputException.class)
        .hasMessageContaining("top_p");
    assertThatThrownBy(() -> OnnxbakeChatModel.builder(Bundles.tiny("embed.onnx")))
        .hasMessageContaining("--task generate");
  }

  private static ChatRequest.Builder hi() {
    return ChatRequest.builder().messages(UserMessage.from("Hi"));
  }

  private static void assertRefused(String words, Runnable call) {
    assertThatThrownBy(call::run)
        .isInstanceOf(UnsupportedFeatureException.class)
        .hasMessageContaining(words);
  }
}
