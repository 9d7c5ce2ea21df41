package onnxbake;

import java.util.Map;
import java.util.Objects;

/** A call that the model asks for. To run it is up to the caller. It is immutable. */
public final class ToolCall {
  // The graph spells each call as NAME_KEY, the name, ARGUMENTS_KEY, the arguments and a brace.
  private static final String NAME_KEY = "{\"name\": ";
  private static final String ARGUMENTS_KEY = ", \"arguments\": ";

  private final String name;
  private final String arguments;
  private final String id;

  private ToolCall(String name, String arguments, String id) {
    this.name = name;
    this.arguments = arguments;
    this.id = id;
  }

  /** Returns a call for the history of a chat. {@code arguments} is the JSON of an object. */
  public static ToolCall of(String name, String arguments) {
    Inputs.check("the name of a tool", name);
    String what = "the JSON of the arguments of " + name;
    if (!(JsonInput.parse(what, arguments) instanceof Map)) {
      throw new InputException(what + " must be an object: give {} for no arguments");
    }
    return new ToolCall(name, arguments, null);
  }

  /** Reads a row of {@code tool_calls_utf8}. The graph takes no name that has an escape. */
  static ToolCall read(String row) {
    String name = row.substring(NAME_KEY.length() + 1, row.indexOf('"', NAME_KEY.length() + 1));
    return new ToolCall(name, row.substring(opening(name).length(), row.length() - 1), null);
  }

  /** Returns what comes before the arguments in the graph's spelling of a call. */
  static String opening(String name) {
    return NAME_KEY + Json.write(name) + ARGUMENTS_KEY;
  }

  String row() {
    return opening(name) + arguments + "}";
  }

  /** Returns the call with an id, or with none for null. A result can name its call by that id. */
  public ToolCall withId(String id) {
    return new ToolCall(name, arguments, id);
  }

  public String name() {
    return name;
  }

  /** The JSON of an object. In a model's call, it fits the tool's schema. */
  public String arguments() {
    return arguments;
  }

  /** It is null unless {@link #withId} gave one. */
  public String id() {
    return id;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof ToolCall
        && name.equals(((ToolCall) other).name)
        && arguments.equals(((ToolCall) other).arguments)
        && Objects.equals(id, ((ToolCall) other).id);
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, arguments, id);
  }

  @Override
  public String toString() {
    return row();
  }
}
