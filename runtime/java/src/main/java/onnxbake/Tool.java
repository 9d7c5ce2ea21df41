package onnxbake;

import static java.util.Collections.emptyList;
import static java.util.Collections.emptyMap;
import static java.util.Collections.singletonMap;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * A function that the model may ask to have called. It is immutable.
 *
 * <pre>{@code
 * Tool weather = Tool.of("weather", "Gives a city's weather.", schemaOfTheArguments);
 * Result turn = bundle.respond(messages, new GenerateOptions().withTools(weather));
 * }</pre>
 */
public final class Tool {
  /** What the model reads, as a row of the input {@code tools}. */
  final String json;

  /** The JSON schema that the arguments are held to. */
  final String schema;

  private final String name;

  private Tool(String name, String json, Object parameters) {
    this.name = name;
    this.json = json;
    this.schema = Json.write(argumentsSchema(parameters));
  }

  /**
   * Returns a tool whose arguments fit the JSON schema {@code parameters}. The description may be
   * null, and so may the parameters of a tool that takes none.
   */
  public static Tool of(String name, String description, String parameters) {
    Inputs.check("the name of a tool", name);
    Map<String, Object> function = new LinkedHashMap<>();
    function.put("name", name);
    if (description != null) {
      function.put("description", description);
    }
    if (parameters != null) {
      function.put("parameters", JsonInput.parse(parametersOf(name), parameters));
    }
    Map<String, Object> tool = new LinkedHashMap<>();
    tool.put("type", "function");
    tool.put("function", function);
    return new Tool(name, Json.write(tool), function.get("parameters"));
  }

  /** Reads a tool in the form that transformers and OpenAI's clients take. */
  public static Tool fromJson(String json) {
    Object tool = JsonInput.parse("the tool", json);
    Object inner = tool instanceof Map ? ((Map<?, ?>) tool).get("function") : null;
    Object found = inner == null ? tool : inner;
    Map<?, ?> function = found instanceof Map ? (Map<?, ?>) found : emptyMap();
    if (!(function.get("name") instanceof String)) {
      throw new InputException(
          "the tool has no name: write it as {\"type\": \"function\", \"function\": {\"name\":"
              + " \"add\", \"parameters\": {...}}}");
    }
    String name = (String) function.get("name");
    if (function.containsKey("input_schema") || function.containsKey("inputSchema")) {
      throw new InputException(
          parametersOf(name) + " is under another key: rename that key to parameters");
    }
    return new Tool(name, Json.write(tool), function.get("parameters"));
  }

  /**
   * Returns a tool that the model reads as this one, but whose arguments are held to another JSON
   * schema. That one can require more, or leave out a keyword that the function checks itself.
   */
  public Tool withEnforcedSchema(String parameters) {
    return new Tool(name, json, JsonInput.parse(parametersOf(name), parameters));
  }

  public String name() {
    return name;
  }

  /** Returns the tool as JSON, in the form that {@link #fromJson} reads. */
  @Override
  public String toString() {
    return json;
  }

  /** A tool that lists no parameters takes none, where a schema would allow any. */
  private Map<Object, Object> argumentsSchema(Object parameters) {
    boolean isMissing = parameters == null || parameters.equals(emptyMap());
    Object given = isMissing ? singletonMap("properties", emptyMap()) : parameters;
    Map<Object, Object> whole = new LinkedHashMap<>(singletonMap("type", "object"));
    if (given instanceof Map) {
      whole.putAll((Map<?, ?>) given);
    }
    if (!(given instanceof Map) || !"object".equals(whole.get("type"))) {
      throw new InputException(
          parametersOf(name) + " must be that of an object: give it \"type\": \"object\"");
    }
    boolean requiresNone = emptyList().equals(whole.getOrDefault("required", emptyList()));
    if (emptyMap().equals(whole.get("properties")) && requiresNone) {
      whole.putIfAbsent("additionalProperties", false);
    }
    return whole;
  }

  private static String parametersOf(String name) {
    return "the schema of the tool " + name;
  }
}
