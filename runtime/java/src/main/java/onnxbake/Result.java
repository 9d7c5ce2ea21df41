package onnxbake;

import static java.util.Collections.emptyList;
import static java.util.Collections.nCopies;
import static java.util.Collections.unmodifiableList;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** One generated sequence, and the input that it came from. */
public final class Result {
  /** Why a sequence ended. */
  public enum FinishReason {
    EOS,
    LENGTH,
    STOP,
    /** The turn ended with calls of tools. */
    TOOL_CALLS,
    /** The length limit came inside the calls, or before a required one. None is returned. */
    LENGTH_IN_TOOL_CALLS,
    /** A stop string came inside the calls, or before a required one. None is returned. */
    STOP_IN_TOOL_CALLS
  }

  /** The graph's finish reason for a part of a stream that is not its last. */
  private static final int PAUSED = 3;

  private final String output;
  private final String reasoning;
  private final List<ToolCall> toolCalls;
  private final long[] outputIds;
  private final float score;
  private final FinishReason finishReason;
  private final long[] inputIds;
  private final boolean truncated;

  private Result(
      String output,
      String reasoning,
      List<ToolCall> toolCalls,
      long[] outputIds,
      float score,
      FinishReason finishReason,
      long[] inputIds,
      boolean truncated) {
    this.output = output;
    this.reasoning = reasoning;
    this.toolCalls = toolCalls;
    this.outputIds = outputIds;
    this.score = score;
    this.finishReason = finishReason;
    this.inputIds = inputIds;
    this.truncated = truncated;
  }

  /** For each row, its results. */
  static List<List<Result>> read(Outputs outputs) {
    List<String> texts = outputs.texts("output");
    List<String> reasonings =
        outputs.has("reasoning") ? outputs.texts("reasoning") : nCopies(texts.size(), "");
    List<String> calls = outputs.has("tool_calls") ? outputs.texts("tool_calls") : emptyList();
    List<long[]> outputIds = outputs.ids("output_ids");
    List<long[]> inputIds = outputs.ids("input_ids");
    float[] scores = outputs.floats("scores");
    long[] reasons = outputs.longs("finish_reason");
    byte[] truncated = outputs.bytes("truncated");

    List<List<Result>> rows = new ArrayList<>();
    for (int row = 0, at = 0; row < truncated.length; row++) {
      List<Result> results = new ArrayList<>();
      for (int end = at + scores.length / truncated.length; at < end; at++) {
        int most = calls.size() / texts.size();
        results.add(
            new Result(
                texts.get(at),
                reasonings.get(at),
                toolCalls(calls.subList(at * most, (at + 1) * most)),
                outputIds.get(at),
                scores[at],
                finishReason((int) reasons[at]),
                inputIds.get(row),
                truncated[row] != 0));
      }
      rows.add(results);
    }
    return rows;
  }

  /** The graph's numbers are in the order of the enum, with {@link #PAUSED} among them. */
  private static FinishReason finishReason(int number) {
    return number == PAUSED ? null : FinishReason.values()[number < PAUSED ? number : number - 1];
  }

  private static List<ToolCall> toolCalls(List<String> rows) {
    List<ToolCall> calls = new ArrayList<>();
    for (String row : rows) {
      if (!row.isEmpty()) {
        calls.add(ToolCall.read(row));
      }
    }
    return unmodifiableList(calls);
  }

  /** Returns a stream's answer so far, given the result of its next call. */
  Result followedBy(Result next) {
    long[] ids = Arrays.copyOf(outputIds, outputIds.length + next.outputIds.length);
    System.arraycopy(next.outputIds, 0, ids, outputIds.length, next.outputIds.length);
    return new Result(
        output + next.output,
        reasoning + next.reasoning,
        next.toolCalls,
        ids,
        next.score,
        next.finishReason,
        inputIds,
        truncated);
  }

  /** Whether this is a part of a stream that goes on. No caller ever gets such a result. */
  boolean isPaused() {
    return finishReason == null;
  }

  /** The generated text. A decoder-only model gives the continuation alone. */
  public String output() {
    return output;
  }

  /** The same as {@link #output}: a turn's text, without its reasoning and its calls. */
  public String content() {
    return output;
  }

  /**
   * What the model wrote before its answer, without the markers. It is empty unless the bundle was
   * baked with {@code reasoning} or {@code tools}.
   */
  public String reasoning() {
    return reasoning;
  }

  /** The calls that the turn ends with. The list cannot be changed. */
  public List<ToolCall> toolCalls() {
    return toolCalls;
  }

  /** The turn as a message, which goes before the results of its calls. */
  public Message message() {
    return Message.assistant(output, toolCalls);
  }

  /** The generated tokens, with EOS, and without the start token or the prompt. */
  public long[] outputIds() {
    return outputIds.clone();
  }

  /** transformers' {@code sequences_scores} under beam search, else 0. */
  public float score() {
    return score;
  }

  public FinishReason finishReason() {
    return finishReason;
  }

  /** The tokens that the model read. */
  public long[] inputIds() {
    return inputIds.clone();
  }

  /** Whether the input was cut to {@code max_input_length}. */
  public boolean truncated() {
    return truncated;
  }

  @Override
  public String toString() {
    return "Result[output="
        + output
        + (toolCalls.isEmpty() ? "" : ", toolCalls=" + toolCalls)
        + ", score="
        + score
        + ", finishReason="
        + finishReason
        + ", truncated="
        + truncated
        + "]";
  }
}
