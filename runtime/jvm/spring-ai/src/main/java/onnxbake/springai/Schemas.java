package onnxbake.springai;

import java.util.List;
import onnxbake.JsonAnswer;
import onnxbake.Message;
import org.springframework.ai.converter.BeanOutputConverter;
import org.springframework.ai.converter.MapOutputConverter;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** Finds the schema of {@code entity}, and narrows it to what Spring AI can convert. */
final class Schemas {
  /** Every schema that Spring AI derives from a class has this line, with these spaces. */
  private static final String DERIVED =
      "\"$schema\" : \"https://json-schema.org/draft/2020-12/schema\"";

  private Schemas() {}

  /** What the converters add to a prompt. Asking them is slow, so it waits for the first need. */
  private static final class Instructions {
    static final String FOR_A_MAP = new MapOutputConverter().getFormat();
    static final String BEFORE_SCHEMA;
    static final String AFTER_SCHEMA;

    static {
      var converter = new BeanOutputConverter<>(Boolean.class);
      String whole = converter.getFormat();
      int start = whole.indexOf(converter.getJsonSchema());
      BEFORE_SCHEMA = whole.substring(0, start);
      AFTER_SCHEMA = whole.substring(start + converter.getJsonSchema().length());
    }
  }

  /**
   * Returns the schema that the user's last message asks for, or null. A plain {@code entity} sets
   * no option: its converter's instructions, at the end of that message, are all that a model gets.
   */
  static String inPrompt(List<Message> messages) {
    String text = "";
    for (Message message : messages) {
      text = message.role() == Message.Role.USER ? message.content() : text;
    }
    if (!text.contains("JSON")) {
      return null;
    }
    int start = text.lastIndexOf(Instructions.BEFORE_SCHEMA);
    String rest = start < 0 ? "" : text.substring(start + Instructions.BEFORE_SCHEMA.length());
    if (rest.endsWith(Instructions.AFTER_SCHEMA)) {
      return rest.substring(0, rest.length() - Instructions.AFTER_SCHEMA.length());
    }
    return text.endsWith(Instructions.FOR_A_MAP) ? JsonAnswer.ANY_OBJECT : null;
  }

  /**
   * Returns the schema that the answer is held to. Spring AI gives classes the standard's formats,
   * which they cannot always read: a {@code time} must have a zone, and a LocalTime must not.
   */
  static String enforced(String schema) {
    if (!schema.contains(DERIVED)) {
      return schema;
    }
    return withoutOverriddenFormats(schema)
        .replace(format("time"), format("LocalTime"))
        .replace(format("date-time"), format("OffsetDateTime"))
        .replace(format("duration"), format("Duration"));
  }

  /**
   * The format of {@code @Schema} comes in an allOf, after that of the class, which it replaces.
   */
  private static String withoutOverriddenFormats(String schema) {
    if (!schema.contains("\"allOf\"")) {
      return schema;
    }
    JsonNode root = JsonMapper.shared().readTree(schema);
    for (JsonNode parts : root.findValues("allOf")) {
      if (parts.path(0) instanceof ObjectNode ofClass && parts.path(1).has("format")) {
        ofClass.remove("format");
      }
    }
    return root.toPrettyString();
  }

  private static String format(String name) {
    return "\"format\" : \"" + name + "\"";
  }
}
