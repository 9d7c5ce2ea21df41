package onnxbake;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;

/**
 * Cuts a long list into batches, so that a call's memory does not grow with the list. {@code
 * batch_size.py} and {@code batches.ts} have the same rule, which docs/bundle.md describes.
 */
final class Batches {
  private static final int MOST_ROWS = 1024;
  private static final int MOST_BYTES = 1 << 20;

  /** Those that a batch reads and generates. No batch of this size is over a limit of the graph. */
  private static final int MOST_TOKENS = 8192;

  /** Each beam needs its logits, however soon it ends. */
  private static final int LEAST_NEW_TOKENS = 64;

  private static final int DEFAULT_NEW_TOKENS = 256;

  private final Metadata metadata;
  private final Map<String, Object> given;

  /** {@code given} holds the caller's parameters. If one is out of range, the graph will say so. */
  Batches(Metadata metadata, Map<String, Object> given) {
    this.metadata = metadata;
    this.given = given;
  }

  /**
   * The row indices of each batch, from each row's length in bytes.
   *
   * <p>Rows of like length go together, so that little is padding. The longest come first, so that
   * a text that is too long fails before the others are run. An empty list is one empty batch,
   * because the graph still has to check the parameters.
   */
  List<int[]> cut(long[] lengths) {
    int[] order =
        IntStream.range(0, lengths.length)
            .boxed()
            .sorted(Comparator.comparingLong(row -> -lengths[row]))
            .mapToInt(row -> row)
            .toArray();
    LongUnaryOperator tokens = tokenEstimate();
    List<int[]> batches = new ArrayList<>();
    for (int start = 0; start < order.length; ) {
      long longest = Math.max(lengths[order[start]], 1);
      long fitting = Math.min(MOST_BYTES / longest, MOST_TOKENS / tokens.applyAsLong(longest));
      int size = (int) Math.max(Math.min(fitting, MOST_ROWS), 1);
      int[] rows = Arrays.copyOfRange(order, start, Math.min(start + size, order.length));
      Arrays.sort(rows);
      batches.add(rows);
      start += size;
    }
    if (batches.isEmpty()) {
      batches.add(new int[0]);
    }
    return batches;
  }

  /**
   * From a row's length in bytes to the most tokens that the model reads and generates for it. Only
   * the graph can tokenize, so each byte counts as one token.
   */
  private LongUnaryOperator tokenEstimate() {
    if (metadata.task.equals("tokenize")) {
      return length -> 1; // It has no model, so only rows and bytes count.
    }
    if (!metadata.task.equals("generate")) {
      return length -> length;
    }
    long sequences = Math.max(setting(1, "num_beams"), setting(1, "num_return_sequences"));
    long most = setting(DEFAULT_NEW_TOKENS, "max_new_tokens", "max_length");
    long fewest = setting(1, "min_new_tokens", "min_length");
    long newTokens = Math.max(Math.max(most, fewest), LEAST_NEW_TOKENS);
    long mostRead = setting(MOST_TOKENS, "max_input_length");
    return length -> Math.min(metadata.templateBytes + length, mostRead) + sequences * newTokens;
  }

  /** The first of {@code names} that is given, or else the first that is baked. */
  private long setting(int otherwise, String... names) {
    for (String name : names) {
      if (given.containsKey(name)) {
        return Math.max(((long[]) given.get(name))[0], 1);
      }
    }
    for (String name : names) {
      if (metadata.defaults.containsKey(name)) {
        return Math.max(((Double) metadata.defaults.get(name)).intValue(), 1);
      }
    }
    return otherwise;
  }
}
