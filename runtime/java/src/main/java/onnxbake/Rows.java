package onnxbake;

import static java.util.stream.Collectors.toList;

import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The texts and the arguments of a call, or of several calls that were gathered. */
final class Rows {
  /** The rows of each text input, by its name. All have the same length. */
  final Map<String, String[]> texts;

  final Arguments arguments;

  /** Whether the results may depend on a drawn seed, of which a bundle before 0.3.0 takes one. */
  private final boolean sharesOneSeed;

  Rows(Map<String, String[]> texts, Arguments arguments, Metadata metadata) {
    this(
        texts, arguments, metadata.seeds == 1 && isRandom(arguments.parameters, metadata.defaults));
  }

  private Rows(Map<String, String[]> texts, Arguments arguments, boolean sharesOneSeed) {
    this.texts = texts;
    this.arguments = arguments;
    this.sharesOneSeed = sharesOneSeed;
  }

  /** Returns the rows of calls that are alike, one after the other. */
  static Rows joined(List<Rows> calls) {
    Rows first = calls.get(0);
    Map<String, String[]> texts = new LinkedHashMap<>();
    for (String name : first.texts.keySet()) {
      Stream<String> column = calls.stream().flatMap(call -> Arrays.stream(call.texts.get(name)));
      texts.put(name, column.toArray(String[]::new));
    }
    return new Rows(texts, first.arguments, first.sharesOneSeed);
  }

  int count() {
    return firstColumn().size();
  }

  /** Whether the two calls differ in nothing but their texts. */
  boolean isLike(Rows other) {
    Map<String, Object> own = arguments.parameters;
    Map<String, Object> others = other.arguments.parameters;
    return texts.keySet().equals(other.texts.keySet())
        && own.keySet().equals(others.keySet())
        && own.keySet().stream()
            .allMatch(name -> Objects.deepEquals(own.get(name), others.get(name)));
  }

  /**
   * Returns the same rows in as many batches, or in more. Equal texts that share a seed get equal
   * samples, so if the bundle takes only one, each copy goes into another batch.
   */
  List<int[]> drawingApart(List<int[]> batches) {
    return sharesOneSeed ? batches.stream().flatMap(this::apart).collect(toList()) : batches;
  }

  private Stream<int[]> apart(int[] batch) {
    if (batch.length < 2) {
      return Stream.of(batch);
    }
    Map<String, Integer> copies = new HashMap<>();
    int[] copy = new int[batch.length];
    for (int at = 0; at < batch.length; at++) {
      copy[at] = copies.merge(firstColumn().get(batch[at]), 1, Integer::sum);
    }
    return IntStream.rangeClosed(1, Collections.max(copies.values()))
        .mapToObj(nth -> IntStream.range(0, batch.length).filter(at -> copy[at] == nth))
        .map(places -> places.map(at -> batch[at]).toArray());
  }

  private List<String> firstColumn() {
    return Arrays.asList(texts.values().iterator().next());
  }

  /** Whether the call samples without a seed. {@code copies.py} and {@code copies.ts} agree. */
  private static boolean isRandom(Map<String, Object> given, Map<?, ?> baked) {
    if (given.containsKey("seed") || baked.containsKey("seed")) {
      return false;
    }
    boolean samples = setting("do_sample", given, baked, 0) > 0;
    if (!given.containsKey("do_sample")) {
      boolean isImplied =
          Stream.of("temperature", "top_p", "top_k", "min_p").anyMatch(given::containsKey);
      samples = isImplied || samples && setting("num_beams", given, Collections.emptyMap(), 1) == 1;
    }
    return samples && setting("temperature", given, baked, 1) > 0;
  }

  private static double setting(String name, Map<?, ?> given, Map<?, ?> baked, double otherwise) {
    if (given.containsKey(name)) {
      return Array.getDouble(given.get(name), 0);
    }
    return baked.containsKey(name) ? (Double) baked.get(name) : otherwise;
  }
}
