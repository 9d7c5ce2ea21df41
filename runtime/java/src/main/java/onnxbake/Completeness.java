package onnxbake;

import static java.util.stream.Collectors.joining;
import static onnxbake.Result.FinishReason.LENGTH;
import static onnxbake.Result.FinishReason.LENGTH_IN_TOOL_CALLS;
import static onnxbake.Result.FinishReason.STOP;
import static onnxbake.Result.FinishReason.STOP_IN_TOOL_CALLS;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import onnxbake.Result.FinishReason;

/** Tells a constrained answer or a call of a tool that was cut short from a whole one. */
final class Completeness {
  private Completeness() {}

  /** Throws if a limit or a stop string has ended a constrained result, or a call of a tool. */
  static void check(Metadata metadata, Map<String, Object> parameters, List<List<Result>> rows) {
    boolean isConstrained = isConstrained(metadata, parameters);
    for (int row = 0; row < rows.size(); row++) {
      for (Result result : rows.get(row)) {
        FinishReason reason = result.finishReason();
        if (isInCalls(reason) || isConstrained && (reason == LENGTH || reason == STOP)) {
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

  private static boolean isInCalls(FinishReason reason) {
    return reason == LENGTH_IN_TOOL_CALLS || reason == STOP_IN_TOOL_CALLS;
  }

  private static String cause(Metadata metadata, Map<String, Object> parameters, Result result) {
    FinishReason reason = result.finishReason();
    // Whatever a model writes after its reasoning is in the output, or else is a call.
    boolean wasReasoning =
        metadata.facts.containsKey("reasoning") && result.output().isEmpty() && !isInCalls(reason);
    String where =
        wasReasoning
            ? " while the model was still reasoning"
            : isInCalls(reason) ? " before a call of a tool was whole" : "";
    if (reason == STOP || reason == STOP_IN_TOOL_CALLS) {
      String stops =
          stops(metadata, parameters).stream().map(it -> "'" + it + "'").collect(joining(" or "));
      String line = stops.replace("\n", "\\n").replace("\r", "\\r");
      String cure = "give no stop string that the answer may hold";
      return "the stop string " + line + " ended it" + where + ": " + cure;
    }
    int count = result.outputIds().length;
    int total = result.inputIds().length + count;
    String first =
        isAtEnd(metadata, total)
            ? "shorten the text, which with its answer ends at " + total + " tokens"
            : "give a higher max_new_tokens";
    String second =
        wasReasoning || isInCalls(reason) && !result.reasoning().isEmpty()
            ? "bake with the --template-option that turns reasoning off"
            : "bound a schema with maxLength and maxItems";
    String limit = count + (count == 1 ? " token" : " tokens");
    return "it reached the limit of " + limit + where + ": " + first + ", or " + second;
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
