package onnxbake.langchain4j;

import static onnxbake.langchain4j.Needs.unsupported;

import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.ResponseFormat;
import dev.langchain4j.model.chat.request.ResponseFormatType;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.JsonAnswer;
import onnxbake.JsonLimits;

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

  /** Compiles the response format, or returns null if it is not JSON. */
  static JsonAnswer json(Bundle bundle, ChatRequestParameters given, JsonLimits limits) {
    ResponseFormat format = given.responseFormat();
    boolean isJson = format != null && format.type() == ResponseFormatType.JSON;
    return isJson ? new JsonAnswer(bundle, Schemas.enforced(format), limits) : null;
  }

  private static void refuseUnsupported(ChatRequestParameters given) {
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
