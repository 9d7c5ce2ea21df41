package onnxbake;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads and writes JSON, so that the library needs no second dependency. */
final class Json {
  private static final String ESCAPED = "\"\\\b\f\n\r\t";
  private static final String ESCAPES = "\"\\bfnrt";

  /** The time that BigDecimal takes to read a number grows with the square of its length. */
  private static final int MAX_WORD = 1000;

  private final String text;
  private final boolean isExact;
  private int at;

  private Json(String text, boolean isExact) {
    this.text = text;
    this.isExact = isExact;
  }

  /**
   * Returns the object that {@code text} starts with. Numbers become Double.
   *
   * @throws IllegalArgumentException if there is none
   */
  static Map<String, Object> object(String text) {
    try {
      return new Json(text, false).object();
    } catch (IndexOutOfBoundsException error) {
      throw new IllegalArgumentException("the JSON is damaged", error);
    }
  }

  /** Returns the array that {@code text} starts with. */
  static List<Object> array(String text) {
    return new Json(text, false).array();
  }

  /**
   * Returns the value that is all of {@code text}. Numbers become BigDecimal.
   *
   * @throws IllegalArgumentException if there is none
   */
  static Object exact(String text) {
    Json json = new Json(text, true);
    try {
      Object value = json.value();
      if (text.substring(json.at).trim().isEmpty()) {
        return value;
      }
    } catch (IndexOutOfBoundsException | IllegalArgumentException error) {
      throw new IllegalArgumentException("the JSON is damaged at character " + json.at, error);
    }
    throw new IllegalArgumentException("the JSON goes on after its end, at character " + json.at);
  }

  /** Writes a value with no white space, and with only the escapes that JSON requires. */
  static String write(Object value) {
    StringBuilder written = new StringBuilder();
    for (String token : tokens(value)) {
      written.append(token);
    }
    return written.toString();
  }

  /** Returns the strings, words and marks with which a value is written. */
  static List<String> tokens(Object value) {
    List<String> tokens = new ArrayList<>();
    addTokens(value, tokens);
    return tokens;
  }

  private static void addTokens(Object value, List<String> tokens) {
    boolean isObject = value instanceof Map;
    if (!isObject && !(value instanceof List)) {
      tokens.add(value instanceof String ? quoted((String) value) : String.valueOf(value));
      return;
    }
    tokens.add(isObject ? "{" : "[");
    int first = tokens.size();
    for (Object each : isObject ? ((Map<?, ?>) value).keySet() : (List<?>) value) {
      if (tokens.size() > first) {
        tokens.add(",");
      }
      addTokens(each, tokens);
      if (isObject) {
        tokens.add(":");
        addTokens(((Map<?, ?>) value).get(each), tokens);
      }
    }
    tokens.add(isObject ? "}" : "]");
  }

  private static String quoted(String string) {
    StringBuilder quoted = new StringBuilder("\"");
    for (char next : string.toCharArray()) {
      int escape = ESCAPED.indexOf(next);
      if (escape >= 0) {
        quoted.append('\\').append(ESCAPES.charAt(escape));
      } else if (next < ' ') {
        quoted.append(String.format("\\u%04x", (int) next));
      } else {
        quoted.append(next);
      }
    }
    return quoted.append('"').toString();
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
    Map<String, Object> members = new LinkedHashMap<>();
    for (expect('{'); hasMore('}', members.isEmpty()); ) {
      String key = string();
      expect(':');
      members.put(key, value());
    }
    return members;
  }

  private List<Object> array() {
    List<Object> items = new ArrayList<>();
    for (expect('['); hasMore(']', items.isEmpty()); ) {
      items.add(value());
    }
    return items;
  }

  /** Takes the mark that closes an object or an array, or else the comma before its next part. */
  private boolean hasMore(char closing, boolean isFirst) {
    if (take(closing)) {
      return false;
    }
    if (!isFirst) {
      expect(',');
    }
    return true;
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
      return letter == '/' ? letter : ESCAPED.charAt(ESCAPES.indexOf(letter));
    }
    at += 4;
    return (char) Integer.parseInt(text.substring(at - 4, at), 16);
  }

  private Object word() {
    int start = at;
    while (at < text.length() && ",]}".indexOf(text.charAt(at)) < 0) {
      at++;
    }
    String word = text.substring(start, at).trim();
    if (word.length() > MAX_WORD) {
      throw new IllegalArgumentException("a number has over " + MAX_WORD + " characters");
    }
    switch (word) {
      case "null":
        return null;
      case "true":
      case "false":
        return Boolean.valueOf(word);
      default:
        return isExact ? new BigDecimal(word) : (Object) Double.valueOf(word);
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
