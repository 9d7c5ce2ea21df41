package onnxbake.springai;

import static onnxbake.springai.Refusals.unsupported;

import java.util.function.BiFunction;
import onnxbake.GenerateOptions;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.model.tool.StructuredOutputChatOptions;
import org.springframework.ai.model.tool.ToolCallingChatOptions;
import org.springframework.util.CollectionUtils;

/** Converts Spring AI's chat options to ours. Each one takes effect, or is refused. */
final class Parameters {
  private Parameters() {}

  /** Returns {@code defaults}, changed by whatever portable option {@code given} sets. */
  static GenerateOptions over(GenerateOptions defaults, ChatOptions given) {
    refuseUnsupported(given);
    GenerateOptions options = defaults;
    options = ifSet(options, given.getTemperature(), GenerateOptions::withTemperature);
    options = ifSet(options, given.getTopP(), GenerateOptions::withTopP);
    options = ifSet(options, given.getTopK(), GenerateOptions::withTopK);
    options = ifSet(options, given.getMaxTokens(), GenerateOptions::withMaxNewTokens);
    return ifSet(
        options, given.getStopSequences(), (it, stop) -> it.withStop(stop.toArray(String[]::new)));
  }

  /** Returns {@code options}, changed by {@code with} unless {@code value} is null. */
  static <O, V> O ifSet(O options, V value, BiFunction<O, V, O> with) {
    return value == null ? options : with.apply(options, value);
  }

  private static void refuseUnsupported(ChatOptions given) {
    if (given instanceof ToolCallingChatOptions tools
        && !CollectionUtils.isEmpty(tools.getToolCallbacks())) {
      throw unsupported("tools", "leave them out");
    }
    if (given instanceof StructuredOutputChatOptions output && output.getOutputSchema() != null) {
      throw unsupported(
          "an output schema in a request",
          "compile it with `onnxbake grammar`, and set it in the model's default GenerateOptions");
    }
    refuseUnlessZero("frequencyPenalty", given.getFrequencyPenalty());
    refuseUnlessZero("presencePenalty", given.getPresencePenalty());
  }

  private static void refuseUnlessZero(String name, Double penalty) {
    if (penalty != null && penalty != 0) {
      throw unsupported(name, "set the property repetition-penalty, or withRepetitionPenalty");
    }
  }
}
