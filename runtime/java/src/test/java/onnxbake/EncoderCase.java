package onnxbake;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Compares the results of a case from tests/support/cases/encoder_cases.py with Python's. */
record EncoderCase(Case entry) {
  void compare(Bundle bundle) {
    List<Integer> truncated = new ArrayList<>();
    var options = options().withTruncationHandler(truncated::addAll);
    List<String> texts = entry.texts().get("text");
    switch (entry.task()) {
      case "embed" -> Case.each(entry.results(), bundle.embed(texts, options), this::same);
      case "rerank" ->
          same(entry.results(), bundle.rerank(entry.texts().get("query"), texts, options));
      case "text-classification", "zero-shot-classification" -> {
        List<String> pairs = entry.texts().get("text_pair");
        var found =
            pairs == null
                ? bundle.classify(texts, options)
                : bundle.classify(texts, pairs, options);
        Case.each(entry.results(), found, this::same);
      }
      case "token-classification" -> {
        var remaining = texts.iterator();
        Case.each(
            entry.results(),
            bundle.entities(texts, options),
            (row, found) -> same(row, found, remaining.next()));
      }
      default -> throw new AssertionError("add " + entry.task() + " to Case.java");
    }
    assertEquals(entry.truncated(), truncated);
  }

  private EncoderOptions options() {
    var options = new EncoderOptions();
    for (var parameter : entry.parameters().entrySet()) {
      JsonElement value = parameter.getValue();
      options =
          switch (parameter.getKey()) {
            case "prompt" -> options.withPrompt(value.getAsString());
            case "labels" -> options.withLabels(new Gson().fromJson(value, String[].class));
            case "hypothesis_template" -> options.withHypothesisTemplate(value.getAsString());
            case "multi_label" -> options.withMultiLabel(value.getAsBoolean());
            case "max_input_length" -> options.withMaxInputLength(value.getAsInt());
            default -> throw new AssertionError("add " + parameter + " to EncoderCase.java");
          };
    }
    return options;
  }

  private void same(JsonElement numbers, float[] found) {
    Case.each(
        numbers, IntStream.range(0, found.length).mapToObj(at -> found[at]).toList(), this::close);
  }

  private void same(JsonElement classification, Classification found) {
    JsonObject expected = classification.getAsJsonObject();
    assertEquals(expected.get("label").getAsString(), found.label());
    close(expected.get("score"), found.score());
    JsonObject scores = expected.getAsJsonObject("scores");
    assertEquals(List.copyOf(scores.keySet()), List.copyOf(found.scores().keySet()));
    found.scores().forEach((label, score) -> close(scores.get(label), score));
  }

  private void same(JsonElement entities, List<Entity> found, String text) {
    Case.each(
        entities, found, (expected, entity) -> same(expected.getAsJsonObject(), entity, text));
  }

  private void same(JsonObject expected, Entity found, String text) {
    assertEquals(expected.get("label").getAsString(), found.label());
    assertEquals(expected.get("text").getAsString(), found.text());
    assertEquals(found.text(), text.substring(found.start(), found.end()));
    assertEquals(expected.get("start").getAsInt(), text.codePointCount(0, found.start()));
    assertEquals(expected.get("end").getAsInt(), text.codePointCount(0, found.end()));
    close(expected.get("score"), found.score());
  }

  private void close(JsonElement expected, float found) {
    assertEquals(expected.getAsDouble(), found, entry.tolerance());
  }
}
