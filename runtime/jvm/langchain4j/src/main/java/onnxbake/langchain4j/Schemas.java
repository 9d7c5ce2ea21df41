package onnxbake.langchain4j;

import dev.langchain4j.internal.Json;
import dev.langchain4j.internal.JsonSchemaElementUtils;
import dev.langchain4j.model.chat.request.ResponseFormat;
import dev.langchain4j.model.chat.request.json.JsonAnyOfSchema;
import dev.langchain4j.model.chat.request.json.JsonArraySchema;
import dev.langchain4j.model.chat.request.json.JsonEnumSchema;
import dev.langchain4j.model.chat.request.json.JsonIntegerSchema;
import dev.langchain4j.model.chat.request.json.JsonObjectSchema;
import dev.langchain4j.model.chat.request.json.JsonRawSchema;
import dev.langchain4j.model.chat.request.json.JsonReferenceSchema;
import dev.langchain4j.model.chat.request.json.JsonSchemaElement;
import java.time.Year;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import onnxbake.JsonAnswer;

/**
 * Writes LangChain4j's schemas as JSON. Those that it derives from classes allow values that it
 * cannot convert, such as a 13th month, so the one that is enforced is narrower.
 */
final class Schemas {
  private static final JsonSchemaElement UUID_SCHEMA =
      JsonSchemaElementUtils.jsonSchemaElementFrom(UUID.class);

  /** The definitions of all levels. A list's are in its item, but are referred to at the root. */
  private final Map<String, Object> definitions = new LinkedHashMap<>();

  /** A schema of tools says truly which fields are required, and that of an answer does not. */
  private final boolean trustsRequired;

  private Schemas(boolean trustsRequired) {
    this.trustsRequired = trustsRequired;
  }

  /** Returns the schema that the model reads. */
  static String told(ResponseFormat format) {
    if (format.jsonSchema() == null) {
      return JsonAnswer.ANY_OBJECT;
    }
    return told(format.jsonSchema().rootElement());
  }

  static String told(JsonSchemaElement root) {
    return root instanceof JsonRawSchema raw
        ? raw.schema()
        : Json.toJson(JsonSchemaElementUtils.toMap(root)).replace(",\"required\":[]", "");
  }

  /** Returns the schema that the answer is held to. Whatever fits it fits the format's too. */
  static String enforced(ResponseFormat format) {
    if (format.jsonSchema() == null || format.jsonSchema().rootElement() instanceof JsonRawSchema) {
      return told(format);
    }
    Schemas schemas = new Schemas(false);
    return schemas.withDefinitions(schemas.narrowed(format.jsonSchema().rootElement()));
  }

  /** Returns the schema that a tool's arguments are held to. They are never a date themselves. */
  static String enforced(JsonObjectSchema parameters) {
    Schemas schemas = new Schemas(true);
    return schemas.withDefinitions(schemas.fields(parameters));
  }

  private String withDefinitions(Map<String, Object> schema) {
    var root = new LinkedHashMap<>(schema);
    root.put("$defs", definitions);
    return Json.toJson(root);
  }

  private Map<String, Object> narrowed(JsonSchemaElement element) {
    if (element instanceof JsonObjectSchema object) {
      return object(object);
    }
    if (element instanceof JsonArraySchema array && array.items() != null) {
      return Map.of("type", "array", "items", narrowed(array.items()));
    }
    if (element instanceof JsonAnyOfSchema choice) {
      return Map.of("anyOf", choice.anyOf().stream().map(this::narrowed).toList());
    }
    if (element instanceof JsonIntegerSchema) {
      return integer("int64");
    }
    return UUID_SCHEMA.equals(element)
        ? Map.of("type", "string", "format", "uuid")
        : JsonSchemaElementUtils.toMap(element);
  }

  private Map<String, Object> object(JsonObjectSchema object) {
    if (hasOnlyIntegers(object, "year", "month", "day")) {
      return localDate(object);
    }
    if (hasOnlyIntegers(object, "hour", "minute", "second", "nano")) {
      return filled(object, List.of(range(0, 23), range(0, 59), range(0, 59), range(0, 0)));
    }
    return fields(object);
  }

  private Map<String, Object> fields(JsonObjectSchema object) {
    object.definitions().forEach((name, it) -> definitions.put(name, narrowed(it)));
    Map<String, Object> properties = new LinkedHashMap<>();
    object.properties().forEach((name, it) -> properties.put(name, narrowed(it)));
    List<String> required = trustsRequired ? object.required() : required(object);
    Map<String, Object> schema = new LinkedHashMap<>(object(properties, required));
    if (object.additionalProperties() != null) {
      schema.put("additionalProperties", object.additionalProperties());
    }
    return schema;
  }

  /**
   * LangChain4j requires no field of a class, except the tag of a subtype. A model could then skip
   * them all, so each is required, unless it is recursive.
   */
  private static List<String> required(JsonObjectSchema object) {
    Map<String, JsonSchemaElement> properties = object.properties();
    if (!object.required().stream().map(properties::get).allMatch(Schemas::isTag)) {
      return object.required();
    }
    return properties.keySet().stream()
        .filter(name -> !(properties.get(name) instanceof JsonReferenceSchema))
        .toList();
  }

  private static boolean isTag(JsonSchemaElement element) {
    return element instanceof JsonEnumSchema tag && tag.enumValues().size() == 1;
  }

  private static boolean hasOnlyIntegers(JsonObjectSchema object, String... names) {
    return List.copyOf(object.properties().keySet()).equals(List.of(names))
        && object.properties().values().stream().allMatch(JsonIntegerSchema.class::isInstance);
  }

  /** The days that exist. A 29th of February is in the years from 1904 to 2096. */
  private static Map<String, Object> localDate(JsonObjectSchema date) {
    var leapYears = IntStream.range(1900, 2100).filter(Year::isLeap).boxed().toList();
    var year = integer("int16");
    var days =
        List.of(
            List.of(year, listed(List.of(1, 3, 5, 7, 8, 10, 12)), range(1, 31)),
            List.of(year, listed(List.of(4, 6, 9, 11)), range(1, 30)),
            List.of(year, range(2, 2), range(1, 28)),
            List.of(listed(leapYears), range(2, 2), range(29, 29)));
    return Map.of("anyOf", days.stream().map(it -> filled(date, it)).toList());
  }

  /** Returns the object with other schemas for its properties, which are all required. */
  private static Map<String, Object> filled(
      JsonObjectSchema object, List<Map<String, Object>> schemas) {
    List<String> names = List.copyOf(object.properties().keySet());
    Map<String, Object> properties = new LinkedHashMap<>();
    names.forEach(name -> properties.put(name, schemas.get(properties.size())));
    return object(properties, names);
  }

  private static Map<String, Object> object(Map<String, Object> properties, List<String> required) {
    return Map.of("type", "object", "properties", properties, "required", required);
  }

  private static Map<String, Object> integer(String format) {
    return Map.of("type", "integer", "format", format);
  }

  private static Map<String, Object> range(int lowest, int highest) {
    return listed(IntStream.rangeClosed(lowest, highest).boxed().toList());
  }

  private static Map<String, Object> listed(List<Integer> values) {
    return Map.of("enum", values);
  }
}
