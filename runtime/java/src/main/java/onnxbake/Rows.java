package onnxbake;

import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** The texts and the arguments of a call, or of several calls that were gathered. */
final class Rows {
  /** The rows of each text input, by its name. All have the same length. */
  final Map<String, String[]> texts;

  final Arguments arguments;

  Rows(Map<String, String[]> texts, Arguments arguments) {
    this.texts = texts;
    this.arguments = arguments;
  }

  /** Returns the rows of calls that are alike, one after the other. */
  static Rows joined(List<Rows> calls) {
    Rows first = calls.get(0);
    Map<String, String[]> texts = new LinkedHashMap<>();
    for (String name : first.texts.keySet()) {
      Stream<String> column = calls.stream().flatMap(call -> Arrays.stream(call.texts.get(name)));
      texts.put(name, column.toArray(String[]::new));
    }
    return new Rows(texts, first.arguments);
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

  List<String> firstColumn() {
    return Arrays.asList(texts.values().iterator().next());
  }
}
