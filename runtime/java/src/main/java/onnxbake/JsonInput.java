package onnxbake;

/** Reads JSON that a caller gave, such as a schema. */
final class JsonInput {
  private static final int MAX_CHARACTERS = 1 << 20;

  private JsonInput() {}

  /** Returns the value as {@link Json#exact} does. An error calls the text {@code what}. */
  static Object parse(String what, String json) {
    if (json == null) {
      throw new InputException(what + " must not be null: give its JSON");
    }
    if (json.length() > MAX_CHARACTERS) {
      throw new InputException(what + " has over " + MAX_CHARACTERS + " characters: cut it down");
    }
    try {
      Object value = Json.exact(json);
      Inputs.check(what, Json.write(value));
      return value;
    } catch (IllegalArgumentException error) {
      throw new InputException("in " + what + ", " + error.getMessage() + ": correct it", error);
    } catch (StackOverflowError error) {
      throw new InputException(what + " is nested too deeply: flatten it");
    }
  }
}
