package onnxbake;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads the JSON of the metadata and of the known faults, so that the library needs no second
 * dependency.
 */
final class Json {
  private final String text;
  private int at;

  private Json(String text) {
    this.text = text;
  }

  /**
   * Returns the object that {@code text} starts with. Numbers become Double.
   *
   * @throws IllegalArgumentException if there is none
   */
  static Map<String, Object> object(String text) {
    try {
      return new Json(text).object();
    } catch (IndexOutOfBoundsException error) {
      throw new IllegalArgumentException("the JSON is damaged", error);
    }
  }

  /** Returns the array that {@code text} starts with. */
  static List<Object> array(String text) {
    return new Json(text).array();
  }

  private Object value() {
    switch (peek()) {
      case '{':
        return object();
      case '[':
        return array();
      case '"':
        return string();
      default:
        return word();
    }
  }

  private Map<String, Object> object() {
    Map<String, Object> members = new HashMap<>();
    for (expect('{'); !take('}'); take(',')) {
      String key = string();
      expect(':');
      members.put(key, value());
    }
    return members;
  }

  private List<Object> array() {
    List<Object> items = new ArrayList<>();
    for (expect('['); !take(']'); take(',')) {
      items.add(value());
    }
    return items;
  }

  private String string() {
    expect('"');
    StringBuilder string = new StringBuilder();
    for (char next = text.charAt(at++); next != '"'; next = text.charAt(at++)) {
      string.append(next == '\\' ? escaped() : next);
    }
    return string.toString();
  }

  private char escaped() {
    char letter = text.charAt(at++);
    if (letter != 'u') {
      return "\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(letter));
    }
    at += 4;
    return (char) Integer.parseInt(text.substring(at - 4, at), 16);
  }

  private Object word() {
    int start = at;
    while (",]}".indexOf(text.charAt(at)) < 0) {
      at++;
    }
    String word = text.substring(start, at).trim();
    switch (word) {
      case "null":
        return null;
      case "true":
      case "false":
        return Boolean.valueOf(word);
      default:
        return Double.valueOf(word);
    }
  }

  private char peek() {
    while (Character.isWhitespace(text.charAt(at))) {
      at++;
    }
    return text.charAt(at);
  }

  private boolean take(char wanted) {
    boolean found = peek() == wanted;
    at += found ? 1 : 0;
    return found;
  }

  private void expect(char wanted) {
    if (!take(wanted)) {
      throw new IllegalArgumentException("the JSON lacks " + wanted + " at " + at);
    }
  }
}
