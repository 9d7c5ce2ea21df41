package onnxbake;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import com.google.gson.annotations.SerializedName;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.Supplier;

/** An entry of tools.json, or a turn of one, as tests/support/cases/tool_cases.py defines. */
record ToolCase(
    String name,
    String bundle,
    String call,
    JsonObject parameters,
    JsonArray messages,
    List<ToolCase> turns,
    @SerializedName("messages_after") JsonArray messagesAfter,
    JsonObject response,
    List<String> pieces,
    String incomplete,
    String error) {
  static List<ToolCase> all() throws IOException {
    String json = Files.readString(Fixtures.shared("tools.json"));
    return List.of(new Gson().fromJson(json, ToolCase[].class));
  }

  /** It is checked with Python's grammar of the calls, and again with Java's own. */
  void check(Bundle opened) {
    check(opened, Case.generateOptions(parameters));
    if (parameters.has("tool_grammar") && !parameters.get("tool_grammar").isJsonArray()) {
      JsonObject others = parameters.deepCopy();
      others.remove("tool_grammar");
      check(opened, Case.generateOptions(others));
    }
  }

  private void check(Bundle opened, GenerateOptions options) {
    if (!call.equals("conversation")) {
      expect(
          () -> opened.respond(convert(messages), options),
          () -> opened.pieces(convert(messages), options));
      return;
    }
    try (Conversation talk = opened.conversation(options)) {
      turns.forEach(turn -> turn.checkTurn(talk));
    }
  }

  private void checkTurn(Conversation talk) {
    GenerateOptions options = Case.generateOptions(parameters);
    expect(
        () -> talk.respond(convert(messages), options),
        () -> talk.pieces(convert(messages), options));
    assertEquals(comparable(convert(messagesAfter)), comparable(talk.messages()));
  }

  private void expect(Supplier<Result> whole, Supplier<Pieces> stream) {
    Supplier<Result> asked = call.equals("respond") ? whole : () -> read(stream.get());
    if (error != null) {
      assertEquals(error, assertThrows(InputException.class, asked::get).getMessage());
    } else if (incomplete != null) {
      var thrown = assertThrows(IncompleteAnswerException.class, asked::get);
      assertEquals(incomplete, thrown.getMessage());
      assertEquals(List.of(), thrown.results().get(0).get(0).toolCalls());
    } else {
      Result found = asked.get();
      Case.same(response, found);
      assertEquals(response.get("reasoning").getAsString(), found.reasoning());
      assertEquals(
          each(response.getAsJsonArray("tool_calls"), it -> it),
          found.toolCalls().stream().map(ToolCase::parsed).toList());
    }
  }

  private Result read(Pieces answer) {
    StringBuilder reasoning = new StringBuilder();
    for (var piece = answer.nextReasoning(); piece.isPresent(); piece = answer.nextReasoning()) {
      reasoning.append(piece.get());
    }
    List<String> found = new ArrayList<>();
    answer.forEachRemaining(found::add);
    if (parameters.has("chunk_tokens")) {
      assertEquals(pieces, found);
    }
    assertEquals(answer.result().output(), String.join("", found));
    assertEquals(answer.result().reasoning(), reasoning.toString());
    return answer.result();
  }

  /** Python parses the arguments, so their spelling must not count. */
  private static List<?> comparable(List<Message> messages) {
    return messages.stream()
        .map(
            it ->
                List.of(
                    it.role(),
                    it.content(),
                    it.toolCalls().stream().map(ToolCase::parsed).toList()))
        .toList();
  }

  private static JsonElement parsed(ToolCall call) {
    JsonObject both = new JsonObject();
    both.addProperty("name", call.name());
    both.add("arguments", JsonParser.parseString(call.arguments()));
    return both;
  }

  private static List<Message> convert(JsonArray messages) {
    return each(messages, ToolCase::message);
  }

  private static Message message(JsonObject message) {
    String content = text(message, "content");
    if (message.has("tool_calls")) {
      return Message.assistant(
          content, each(message.getAsJsonArray("tool_calls"), ToolCase::toolCall));
    }
    var role = Message.Role.valueOf(text(message, "role").toUpperCase(Locale.ROOT));
    return role == Message.Role.TOOL
        ? Message.tool(content, text(message, "tool_call_id"))
        : new Message(role, content);
  }

  private static ToolCall toolCall(JsonObject call) {
    JsonObject function = call.getAsJsonObject("function");
    return ToolCall.of(text(function, "name"), function.get("arguments").toString())
        .withId(text(call, "id"));
  }

  static <T> List<T> each(JsonArray objects, Function<JsonObject, T> convert) {
    return objects.asList().stream().map(JsonElement::getAsJsonObject).map(convert).toList();
  }

  private static String text(JsonObject object, String key) {
    return object.has(key) ? object.get(key).getAsString() : null;
  }
}
