package onnxbake.langchain4j;

import static onnxbake.langchain4j.Needs.unsupported;

import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.ResponseFormat;
import dev.langchain4j.model.chat.request.ResponseFormatType;
import dev.langchain4j.model.chat.request.ToolChoice;
import onnxbake.GenerateOptions;

/** Converts LangChain4j's request parameters to ours. Each one takes effect, or is refused. */
final class Parameters {
  private Parameters() {}

  /** Returns {@code defaults}, changed by whatever {@code given} sets. */
  static GenerateOptions over(GenerateOptions defaults, ChatRequestParameters given) {
    refuseUnsupported(given);
    GenerateOptions options = defaults;
    if (given.temperature() != null) {
      options = options.withTemperature(given.temperature());
    }
    if (given.topP() != null) {
      options = options.withTopP(given.topP());
    }
    if (given.topK() != null) {
      options = options.withTopK(given.topK());
    }
    if (given.maxOutputTokens() != null) {
      options = options.withMaxNewTokens(given.maxOutputTokens());
    }
    if (given.stopSequences() != null && !given.stopSequences().isEmpty()) {
      options = options.withStop(given.stopSequences().toArray(String[]::new));
    }
    return options;
  }

  private static void refuseUnsupported(ChatRequestParameters given) {
    if (given.toolChoice() == ToolChoice.REQUIRED) {
      throw unsupported("tools, or ToolChoice.REQUIRED", "leave them out");
    }
    if (given.toolSpecifications() != null && !given.toolSpecifications().isEmpty()) {
      throw unsupported("tools", "leave them out");
    }
    ResponseFormat format = given.responseFormat();
    if (format != null && format.type() == ResponseFormatType.JSON) {
      throw unsupported(
          "a JSON response format in a request",
          "compile the schema with `onnxbake grammar`, and set it in the model's default"
              + " GenerateOptions");
    }
    refusePenalty("frequencyPenalty", given.frequencyPenalty());
    refusePenalty("presencePenalty", given.presencePenalty());
  }

  /** A penalty of 0 is none. */
  private static void refusePenalty(String name, Double penalty) {
    if (penalty != null && penalty != 0) {
      throw unsupported(name, "set withRepetitionPenalty in the model's default GenerateOptions");
    }
  }
}
