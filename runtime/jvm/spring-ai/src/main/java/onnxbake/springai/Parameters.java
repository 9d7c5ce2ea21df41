package onnxbake.springai;

import static onnxbake.springai.Refusals.unsupported;

import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.Function;
import onnxbake.GenerateOptions;
import org.springframework.ai.chat.prompt.ChatOptions;

/** Converts Spring AI's chat options to ours. Each one takes effect, or is refused. */
final class Parameters {
  private Parameters() {}

  /** Returns {@code defaults}, changed by whatever portable option {@code given} sets. */
  static GenerateOptions over(GenerateOptions defaults, ChatOptions given) {
    return over(defaults, given, ChatOptions.builder().build());
  }

  /**
   * The same, but without the values that {@code inherited} has too. {@code ChatClient} copies the
   * model's values into each request, where they must not override the request's own options.
   */
  static GenerateOptions over(GenerateOptions defaults, ChatOptions given, ChatOptions inherited) {
    refuseUnsupported(given);
    Request own = new Request(given, inherited);
    GenerateOptions options = defaults;
    options =
        ifSet(options, own.get(ChatOptions::getTemperature), GenerateOptions::withTemperature);
    options = ifSet(options, own.get(ChatOptions::getTopP), GenerateOptions::withTopP);
    options = ifSet(options, own.get(ChatOptions::getTopK), GenerateOptions::withTopK);
    options = ifSet(options, own.get(ChatOptions::getMaxTokens), GenerateOptions::withMaxNewTokens);
    return ifSet(
        options,
        own.get(ChatOptions::getStopSequences),
        (it, stop) -> it.withStop(stop.toArray(String[]::new)));
  }

  private record Request(ChatOptions given, ChatOptions inherited) {
    /** Returns the option's value, or null if it is only inherited. */
    <V> V get(Function<ChatOptions, V> option) {
      V value = option.apply(given);
      return Objects.equals(value, option.apply(inherited)) ? null : value;
    }
  }

  /** Returns {@code options}, changed by {@code with} unless {@code value} is null. */
  static <O, V> O ifSet(O options, V value, BiFunction<O, V, O> with) {
    return value == null ? options : with.apply(options, value);
  }

  private static void refuseUnsupported(ChatOptions given) {
    refuseUnlessZero("frequencyPenalty", given.getFrequencyPenalty());
    refuseUnlessZero("presencePenalty", given.getPresencePenalty());
  }

  private static void refuseUnlessZero(String name, Double penalty) {
    if (penalty != null && penalty != 0) {
      throw unsupported(name, "set the property repetition-penalty, or withRepetitionPenalty");
    }
  }
}
