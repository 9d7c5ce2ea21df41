package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.annotations.SerializedName;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** An entry of streams.json, or a turn of one, as tests/support/cases/stream_cases.py defines. */
record StreamCase(
    String name,
    String bundle,
    String call,
    JsonObject parameters,
    String text,
    List<Said> messages,
    String system,
    List<StreamCase> turns,
    List<Said> edit,
    @SerializedName("messages_after") List<Said> messagesAfter,
    List<String> choices,
    JsonObject choice,
    Integer count,
    String output,
    JsonObject result,
    List<String> pieces,
    String error,
    String refusal) {
  record Said(String role, String content) {
    Message message() {
      return new Message(Message.Role.valueOf(role.toUpperCase(Locale.ROOT)), content);
    }
  }

  static List<StreamCase> all() throws IOException {
    String json = Files.readString(Fixtures.shared("streams.json"));
    return List.of(new Gson().fromJson(json, StreamCase[].class));
  }

  void check(Bundle opened) {
    GenerateOptions options = Case.generateOptions(parameters);
    switch (call) {
      case "generate" -> expect(() -> opened.generate(text, options), this::sameOutput);
      case "chat" -> expect(() -> opened.chat(convert(messages), options), this::sameOutput);
      case "stream" ->
          expect(
              () ->
                  text == null
                      ? opened.pieces(convert(messages), options)
                      : opened.pieces(text, options),
              this::samePieces);
      case "choose" ->
          expect(
              () ->
                  text == null
                      ? opened.choose(convert(messages), choices, options)
                      : opened.choose(text, choices, options),
              this::sameChoice);
      case "count_tokens" ->
          assertEquals(
              count,
              text == null
                  ? opened.countTokens(convert(messages), options)
                  : opened.countTokens(text, options));
      case "conversation" ->
          expect(
              () ->
                  system == null
                      ? opened.conversation(options)
                      : opened.conversation(system, options),
              this::takeTurns);
      default -> throw new AssertionError("add " + call + " to StreamCase.java");
    }
  }

  private void takeTurns(Conversation talk) {
    try (talk) {
      turns.forEach(turn -> turn.checkTurn(talk));
    }
  }

  private void checkTurn(Conversation talk) {
    GenerateOptions options = Case.generateOptions(parameters);
    if (edit != null) {
      talk.setMessages(convert(edit));
    }
    switch (call) {
      case "send" -> expect(() -> talk.send(text, options), this::sameOutput);
      case "stream" -> expect(() -> talk.pieces(text, options), this::samePieces);
      case "abandon" -> talk.stream(text, options).findFirst().orElseThrow();
      default -> throw new AssertionError("add " + call + " to StreamCase.java");
    }
    assertEquals(convert(messagesAfter), talk.messages());
  }

  /** An error must come from {@code call} itself, before any piece is read. */
  private <T> void expect(Supplier<T> call, Consumer<T> compare) {
    if (error != null) {
      assertEquals(error, assertThrows(InputException.class, call::get).getMessage());
    } else if (refusal != null) {
      assertFails(OnnxbakeException.class, refusal, call::get);
    } else {
      compare.accept(call.get());
    }
  }

  private void sameOutput(String found) {
    assertEquals(output, found);
  }

  private void sameChoice(Classification found) {
    assertEquals(choice.get("label").getAsString(), found.label());
    assertEquals(choice.get("score").getAsDouble(), found.score(), 1e-4);
    assertEquals(choices, List.copyOf(found.scores().keySet()));
    JsonObject scores = choice.getAsJsonObject("scores");
    found.scores().forEach((it, score) -> assertEquals(scores.get(it).getAsDouble(), score, 1e-4));
  }

  private void samePieces(Pieces answer) {
    List<String> found = new ArrayList<>();
    answer.forEachRemaining(found::add);
    assertFalse(found.contains(""));
    sameOutput(String.join("", found));
    Case.same(result, answer.result());
    if (pieces != null) {
      assertEquals(pieces, found);
    }
  }

  private static List<Message> convert(List<Said> messages) {
    return messages.stream().map(Said::message).toList();
  }
}
