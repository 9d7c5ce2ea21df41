package onnxbake;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiConsumer;

/** An entry of cases.json: a call, and what the Python wrapper made of it. */
record Case(
    String name,
    String bundle,
    String task,
    Map<String, List<String>> texts,
    JsonObject parameters,
    JsonArray results,
    List<Integer> truncated,
    double tolerance,
    String error) {
  private static final Gson GSON = new Gson();
  private static final double TOLERANCE = 1e-4;

  static List<Case> all() throws IOException {
    return in(Fixtures.shared("cases.json"));
  }

  static List<Case> in(Path file) throws IOException {
    return List.of(GSON.fromJson(Files.readString(file), Case[].class));
  }

  static Case named(String name) throws IOException {
    return all().stream().filter(entry -> entry.name.equals(name)).findAny().orElseThrow();
  }

  void check(Bundle opened) {
    if (error == null) {
      compare(opened);
    } else {
      var thrown = assertThrows(OnnxbakeException.class, () -> compare(opened));
      String kind = thrown instanceof InputException ? "" : "BundleError: ";
      assertEquals(error, kind + thrown.getMessage());
    }
  }

  private void compare(Bundle opened) {
    switch (task) {
      case "generate" ->
          each(
              results,
              opened.run(texts.get("text"), generateOptions()),
              (row, found) -> each(row, found, Case::same));
      case "tokenize" ->
          each(
              results,
              opened.tokenize(texts.get("text")),
              (row, found) -> assertArrayEquals(ids(row), found));
      case "question-answering" -> {
        List<String> contexts = texts.get("context");
        List<Answer> answers = opened.answer(texts.get("question"), contexts, answerOptions());
        var context = contexts.iterator();
        each(results, answers, (row, found) -> same(row, found, context.next()));
      }
      default -> new EncoderCase(this).compare(opened);
    }
  }

  static <T> void each(JsonElement rows, List<T> found, BiConsumer<JsonElement, T> same) {
    assertEquals(rows.getAsJsonArray().size(), found.size());
    for (int row = 0; row < found.size(); row++) {
      same.accept(rows.getAsJsonArray().get(row), found.get(row));
    }
  }

  static void same(JsonElement result, Result found) {
    JsonObject expected = result.getAsJsonObject();
    assertEquals(expected.get("output").getAsString(), found.output());
    assertArrayEquals(ids(expected.get("output_ids")), found.outputIds());
    assertEquals(expected.get("score").getAsDouble(), found.score(), TOLERANCE);
    String reason = found.finishReason().name().toLowerCase(Locale.ROOT);
    assertEquals(expected.get("finish_reason").getAsString(), reason);
    assertArrayEquals(ids(expected.get("input_ids")), found.inputIds());
    assertEquals(expected.get("truncated").getAsBoolean(), found.truncated());
  }

  private static void same(JsonElement answer, Answer found, String context) {
    JsonObject expected = answer.getAsJsonObject();
    assertEquals(expected.get("answer").getAsString(), found.answer());
    assertEquals(found.answer(), context.substring(found.start(), found.end()));
    assertEquals(expected.get("start").getAsInt(), context.codePointCount(0, found.start()));
    assertEquals(expected.get("end").getAsInt(), context.codePointCount(0, found.end()));
    assertEquals(expected.get("score").getAsDouble(), found.score(), TOLERANCE);
  }

  GenerateOptions generateOptions() {
    return generateOptions(parameters);
  }

  static GenerateOptions generateOptions(JsonObject parameters) {
    var options = new GenerateOptions();
    for (String parameter : parameters.keySet()) {
      JsonElement value = parameters.get(parameter);
      options =
          switch (parameter) {
            case "max_new_tokens" -> options.withMaxNewTokens(value.getAsInt());
            case "min_new_tokens" -> options.withMinNewTokens(value.getAsInt());
            case "chunk_tokens" -> options.withChunkTokens(value.getAsInt());
            case "num_beams" -> options.withNumBeams(value.getAsInt());
            case "num_return_sequences" -> options.withNumReturnSequences(value.getAsInt());
            case "top_k" -> options.withTopK(value.getAsInt());
            case "temperature" -> options.withTemperature(value.getAsDouble());
            case "top_p" -> options.withTopP(value.getAsDouble());
            case "repetition_penalty" -> options.withRepetitionPenalty(value.getAsDouble());
            case "length_penalty" -> options.withLengthPenalty(value.getAsDouble());
            case "seed" -> options.withSeed(value.getAsLong());
            case "suppress_tokens" -> options.withSuppressTokens(ids(value));
            case "eos_token_id" -> options.withEosTokenId(ids(value));
            case "stop" -> options.withStop(GSON.fromJson(value, String[].class));
            case "choices" -> options.withChoices(GSON.fromJson(value, String[].class));
            case "grammar" -> options.withGrammar(grammar(value));
            case "tools" ->
                options.withTools(
                    ToolCase.each(value.getAsJsonArray(), it -> Tool.fromJson(it.toString())));
            case "tool_choice" -> options.withToolChoice(value.getAsString());
            case "tool_grammar" -> options.withToolGrammar(grammar(value));
            case "parallel_tool_calls" -> options.withParallelToolCalls(value.getAsInt() == 1);
            case "do_sample" -> options.withDoSample(value.getAsInt() == 1);
            case "max_input_length" -> options.withMaxInputLength(value.getAsInt());
            case "apply_template" -> options.withApplyTemplate(value.getAsInt() == 1);
            default -> throw new AssertionError("add " + parameter + " to Case.java");
          };
    }
    return options;
  }

  private static Grammar grammar(JsonElement file) {
    return file.isJsonArray()
        ? Grammar.NONE
        : Grammar.read(Fixtures.shared(file.getAsString()).toString());
  }

  private AnswerOptions answerOptions() {
    var options = new AnswerOptions();
    for (String parameter : parameters.keySet()) {
      int value = parameters.get(parameter).getAsInt();
      options =
          switch (parameter) {
            case "max_answer_length" -> options.withMaxAnswerLength(value);
            case "handle_impossible_answer" -> options.withHandleImpossibleAnswer(value == 1);
            default -> throw new AssertionError("add " + parameter + " to Case.java");
          };
    }
    return options;
  }

  private static long[] ids(JsonElement ids) {
    return GSON.fromJson(ids, long[].class);
  }
}
