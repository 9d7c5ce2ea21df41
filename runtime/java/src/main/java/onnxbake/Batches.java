package onnxbake;

import static java.util.Collections.singletonList;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;

/**
 * Splits a long list into batches, so that a call's memory does not grow with the list. The
 * coefficients are the metadata's {@code batch}, which docs/calls.md describes. Where memory is
 * short, as on a phone, the batches are smaller than they allow.
 */
final class Batches {
  /** The memory allowed for tokenizing a byte of text. WordPiece takes about 280. */
  private static final int MEMORY_PER_BYTE = 512;

  /** A batch may take half of the system's free memory, and this much in any case. */
  private static final long MIN_MEMORY = 16 << 20;

  private final Metadata metadata;
  private final Map<String, Object> given;
  private final LongSupplier availableMemory;

  /** {@code given} holds the caller's parameters. The graph refuses one that is out of range. */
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
  List<int[]> split(long[] lengths) {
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
    long read = Math.min(metadata.batch("template_bytes") + length, coefficient("input_tokens"));
    long tokens = read + coefficient("sequences") * coefficient("new_tokens");
    long maxBytes = Math.min(metadata.batch("bytes"), memory / MEMORY_PER_BYTE);
    long maxTokens = (long) Math.min(metadata.batch("tokens"), memory / memoryPerToken());
    long fitting = Math.min(maxBytes / Math.max(length, 1), maxTokens / Math.max(tokens, 1));
    return (int) Math.max(Math.min(fitting, metadata.batch("rows")), 1);
  }

  /**
   * A token's keys and values grow with layers x width, and the parameters with layers x width². As
   * models grow in both alike, the first is about the second to the power 2/3. In bytes, that is
   * nearly three times the cache of a model with no shared heads, which covers a step's copies.
   */
  private double memoryPerToken() {
    return Math.max(Math.pow(metadata.parameterCount, 2.0 / 3), 1);
  }

  /** A coefficient is the largest of its terms. */
  private long coefficient(String name) {
    long largest = 0;
    for (Object term : (List<?>) metadata.object("batch").get(name)) {
      largest = Math.max(largest, value((List<?>) term));
    }
    return largest;
  }

  /** Returns the first of a term's names that is given, or else baked, or else its last entry. */
  private long value(List<?> term) {
    for (Map<?, ?> from :
        Arrays.asList(given, metadata.object("limits"), metadata.object("defaults"))) {
      for (Object name : term) {
        Object value = from.get(name);
        if (value != null) {
          return value instanceof long[] ? ((long[]) value)[0] : ((Number) value).intValue();
        }
      }
    }
    return ((Number) term.get(term.size() - 1)).intValue();
  }
}
