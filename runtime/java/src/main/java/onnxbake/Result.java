package onnxbake;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** One generated sequence, and the input that it came from. */
public final class Result {
  /** Why a sequence ended. */
  public enum FinishReason {
    EOS,
    LENGTH,
    STOP
  }

  /** The graph's finish reason for a part of a stream that is not its last. */
  private static final long PAUSED = 3;

  private final String output;
  private final long[] outputIds;
  private final float score;
  private final FinishReason finishReason;
  private final long[] inputIds;
  private final boolean truncated;

  private Result(
      String output,
      long[] outputIds,
      float score,
      FinishReason finishReason,
      long[] inputIds,
      boolean truncated) {
    this.output = output;
    this.outputIds = outputIds;
    this.score = score;
    this.finishReason = finishReason;
    this.inputIds = inputIds;
    this.truncated = truncated;
  }

  /** For each row, its results. */
  static List<List<Result>> read(Outputs outputs) {
    List<String> texts = outputs.texts("output");
    List<long[]> outputIds = outputs.ids("output_ids");
    List<long[]> inputIds = outputs.ids("input_ids");
    float[] scores = outputs.floats("scores");
    long[] reasons = outputs.longs("finish_reason");
    byte[] truncated = outputs.bytes("truncated");

    List<List<Result>> rows = new ArrayList<>();
    for (int row = 0, at = 0; row < truncated.length; row++) {
      List<Result> results = new ArrayList<>();
      for (int end = at + scores.length / truncated.length; at < end; at++) {
        FinishReason reason =
            reasons[at] == PAUSED ? null : FinishReason.values()[(int) reasons[at]];
        boolean cut = truncated[row] != 0;
        results.add(
            new Result(
                texts.get(at), outputIds.get(at), scores[at], reason, inputIds.get(row), cut));
      }
      rows.add(results);
    }
    return rows;
  }

  /** Returns a stream's answer so far, given the result of its next call. */
  Result followedBy(Result next) {
    long[] ids = Arrays.copyOf(outputIds, outputIds.length + next.outputIds.length);
    System.arraycopy(next.outputIds, 0, ids, outputIds.length, next.outputIds.length);
    return new Result(
        output + next.output, ids, next.score, next.finishReason, inputIds, truncated);
  }

  /** Whether this is a part of a stream that goes on. No caller ever gets such a result. */
  boolean isPaused() {
    return finishReason == null;
  }

  /** The generated text. A decoder-only model gives the continuation alone. */
  public String output() {
    return output;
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
        + ", score="
        + score
        + ", finishReason="
        + finishReason
        + ", truncated="
        + truncated
        + "]";
  }
}
