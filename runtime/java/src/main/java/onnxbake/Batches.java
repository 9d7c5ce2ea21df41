package onnxbake;

import static java.util.Collections.singletonList;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;

/**
 * Cuts a long list into batches, so that a call's memory does not grow with the list. {@code
 * batch_size.py} and {@code batches.ts} have the same rule, which docs/calls.md describes. Where
 * memory is short, as on a phone, the batches are smaller than that rule allows.
 */
final class Batches {
  private static final int MAX_ROWS = 1024;
  private static final int MAX_BYTES = 1 << 20;

  /** The most tokens that a batch reads and generates. This keeps it within the graph's limits. */
  private static final int MAX_TOKENS = 8192;

  /** A sequence counts as at least this many tokens: even a short one needs a row of logits. */
  private static final int MIN_NEW_TOKENS = 64;

  private static final int DEFAULT_NEW_TOKENS = 256;

  /** The memory allowed for tokenizing a byte of text. WordPiece takes about 280. */
  private static final int MEMORY_PER_BYTE = 512;

  /** A batch may take half of the system's free memory, and this much in any case. */
  private static final long MIN_MEMORY = 16 << 20;

  private final Metadata metadata;
  private final Map<String, Object> given;
  private final LongSupplier availableMemory;

  /** {@code given} holds the caller's parameters. The graph refuses one that is out of range. */
  Batches(Metadata metadata, Map<String, Object> given) {
    this(metadata, given, Memory::available);
  }

  Batches(Metadata metadata, Map<String, Object> given, LongSupplier availableMemory) {
    this.metadata = metadata;
    this.given = given;
    this.availableMemory = availableMemory;
  }

  /**
   * Returns the row indices of each batch, given each row's length in bytes.
   *
   * <p>Rows of similar length go together, to reduce padding. The longest come first, so that a
   * text that is too long fails before the others are run. An empty list is one empty batch,
   * because the graph still has to check the parameters.
   */
  List<int[]> cut(long[] lengths) {
    int[] order = new int[lengths.length];
    long longest = 0;
    for (int row = 0; row < lengths.length; row++) {
      order[row] = row;
      longest = Math.max(longest, lengths[row]);
    }
    // Most calls are small, and need neither a sort nor a look at the system's memory.
    if (order.length <= 1 || order.length <= rowsThatFit(longest, MIN_MEMORY)) {
      return singletonList(order);
    }
    order =
        Arrays.stream(order)
            .boxed()
            .sorted(Comparator.comparingLong(row -> -lengths[row]))
            .mapToInt(row -> row)
            .toArray();
    long memory = Math.max(availableMemory.getAsLong() / 2, MIN_MEMORY);
    List<int[]> batches = new ArrayList<>();
    for (int start = 0; start < order.length; ) {
      int size = rowsThatFit(lengths[order[start]], memory);
      int[] rows = Arrays.copyOfRange(order, start, Math.min(start + size, order.length));
      Arrays.sort(rows);
      batches.add(rows);
      start += size;
    }
    return batches;
  }

  /** Returns the size of a batch whose longest row has {@code length} bytes. It is at least 1. */
  private int rowsThatFit(long length, long memory) {
    long bytes = Math.max(length, 1);
    long maxBytes = Math.min(MAX_BYTES, memory / MEMORY_PER_BYTE);
    long maxTokens = (long) Math.min(MAX_TOKENS, memory / memoryPerToken());
    long fitting = Math.min(maxBytes / bytes, maxTokens / tokens(bytes));
    return (int) Math.max(Math.min(fitting, MAX_ROWS), 1);
  }

  /**
   * A token's keys and values grow with layers x width, and the parameters with layers x width². As
   * models grow in both alike, the first is about the second to the power 2/3. In bytes, that is
   * nearly three times the cache of a model with no shared heads, which covers a step's copies.
   */
  private double memoryPerToken() {
    return Math.max(Math.pow(metadata.parameterCount, 2.0 / 3), 1);
  }

  /**
   * Returns the most tokens that are read and generated for a row of {@code length} bytes. Only the
   * graph can tokenize, so each byte counts as one token.
   */
  private long tokens(long length) {
    if (metadata.task.equals("question-answering")) {
      return length;
    }
    if (!metadata.task.equals("generate")) {
      return 1; // The graph bounds the memory of any model by itself.
    }
    long sequences = Math.max(setting(1, "num_beams"), setting(1, "num_return_sequences"));
    long most = setting(DEFAULT_NEW_TOKENS, "max_new_tokens", "max_length");
    boolean isRequest = given.containsKey("max_new_tokens") || given.containsKey("max_length");
    if (!isRequest && metadata.expectedNewTokens != null) {
      most = metadata.expectedNewTokens.longValue();
    }
    long fewest = setting(1, "min_new_tokens", "min_length");
    long newTokens = Math.max(Math.max(most, fewest), MIN_NEW_TOKENS);
    long maxInputLength = setting(MAX_TOKENS, "max_input_length");
    return Math.min(metadata.templateBytes + length, maxInputLength) + sequences * newTokens;
  }

  /** Returns the first of {@code names} that the caller gave, or else the first that is baked. */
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
