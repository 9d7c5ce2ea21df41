package onnxbake;

import static java.util.stream.Collectors.joining;

import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Tells a constrained answer that was cut short from a whole one. */
final class Completeness {
  private Completeness() {}

  /** Throws if the call is constrained, and a limit or a stop string has ended a result. */
  static void check(Metadata metadata, Map<String, Object> parameters, List<List<Result>> rows) {
    if (!isConstrained(metadata, parameters)) {
      return;
    }
    for (int row = 0; row < rows.size(); row++) {
      for (Result result : rows.get(row)) {
        if (result.finishReason() != Result.FinishReason.EOS) {
          String which = rows.size() > 1 ? "the answer to the text at " + row : "the answer";
          String message = which + " is incomplete, as " + cause(metadata, parameters, result);
          throw new IncompleteAnswerException(message, result.output(), rows);
        }
      }
    }
  }

  /** Choices come with an empty grammar, so any value but the one that lifts it constrains. */
  static boolean isConstrained(Metadata metadata, Map<String, Object> parameters) {
    int[] grammar = (int[]) parameters.get("grammar");
    return grammar == null
        ? Boolean.TRUE.equals(metadata.facts.get("has_default_grammar"))
        : !Arrays.equals(grammar, Grammar.NONE.tensor);
  }

  private static String cause(Metadata metadata, Map<String, Object> parameters, Result result) {
    if (result.finishReason() == Result.FinishReason.STOP) {
      String stops =
          stops(metadata, parameters).stream().map(it -> "'" + it + "'").collect(joining(" or "));
      String line = stops.replace("\n", "\\n").replace("\r", "\\r");
      return "the stop string " + line + " ended it: give no stop string that the answer may hold";
    }
    int count = result.outputIds().length;
    int total = result.inputIds().length + count;
    String first =
        isAtEnd(metadata, total)
            ? "shorten the text, which with its answer ends at " + total + " tokens"
            : "give a higher max_new_tokens";
    String cure = first + ", or bound a schema with maxLength and maxItems";
    return "it reached the limit of " + count + (count == 1 ? " token: " : " tokens: ") + cure;
  }

  /** No limit takes an answer past the model's last position, or LongRoPE's switch. */
  private static boolean isAtEnd(Metadata metadata, int total) {
    Map<?, ?> limits = metadata.object("limits");
    return Double.valueOf(total).equals(limits.get("positions"))
        || Double.valueOf(total - 1).equals(limits.get("short_context"));
  }

  private static List<?> stops(Metadata metadata, Map<String, Object> parameters) {
    String[] given = (String[]) parameters.get("stop");
    return given != null ? Arrays.asList(given) : (List<?>) metadata.object("defaults").get("stop");
  }
}
