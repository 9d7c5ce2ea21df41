package onnxbake;

import static java.util.Collections.singletonList;

import java.io.UnsupportedEncodingException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** A whole JSON schema, within which each {@code $ref} is resolved. Nothing is ever fetched. */
final class SchemaDocument {
  private static final Pattern INDEX = Pattern.compile("[0-9]{1,9}");

  private final Object root;
  private final Nfa budget;
  private final String idKeyword;
  private final Map<String, Boolean> levels = new HashMap<>();

  SchemaDocument(Object root, Nfa budget) {
    this.root = root;
    this.budget = budget;
    this.idKeyword = String.valueOf(child(root, "$schema")).contains("draft-04") ? "id" : "$id";
  }

  /** Returns the schema that the {@code $ref} of {@code holder} names. */
  Schema target(Schema holder) {
    String reference = holder.get("$ref", String.class, null);
    for (Object outer : path(holder.pointer)) {
      if (outer != root && isOwnDocument(outer)) {
        throw holder.refusal("a $ref under an inner $id");
      }
    }
    List<Object> path = path(reference);
    if (path.isEmpty()) {
      throw holder.refusal("a $ref that does not start with #/");
    }
    if (path.get(path.size() - 1) == null) {
      throw holder.error(
          "$ref " + reference + " is no schema in this document",
          "put its schema under $defs, and refer to it as #/$defs/NAME");
    }
    return new Schema(path.get(path.size() - 1), reference, budget);
  }

  Schema root() {
    return new Schema(root, "#", budget);
  }

  /** Whether the schema can hold itself. A mere choice among other $refs leaves that to them. */
  boolean isLevelOfRecursion(Schema schema) {
    if (!levels.containsKey(schema.pointer)) {
      Set<String> reached = new HashSet<>();
      for (Schema part :
          schema.isOnlyAChoice() ? schema.branches("anyOf") : singletonList(schema)) {
        if (part == schema || !part.has("$ref")) {
          follow(part, reached);
        }
      }
      levels.put(schema.pointer, reached.contains(schema.pointer));
    }
    return levels.get(schema.pointer);
  }

  private void follow(Schema schema, Set<String> reached) {
    if (schema.has("$ref") && reached.add(schema.get("$ref", String.class, null))) {
      follow(target(schema), reached);
    }
    List<Schema> parts = new ArrayList<>(schema.properties().values());
    parts.addAll(schema.branches("anyOf"));
    parts.addAll(schema.branches("allOf"));
    for (String keyword : new String[] {"items", "additionalProperties"}) {
      if (schema.has(keyword)) {
        parts.add(schema.part(keyword));
      }
    }
    for (Schema part : parts) {
      follow(part, reached);
    }
  }

  /** Returns the values that a JSON pointer passes, with null for those that do not exist. */
  private List<Object> path(String pointer) {
    List<Object> path = new ArrayList<>();
    if (pointer.equals("#") || pointer.startsWith("#/")) {
      for (String key : decoded(pointer).split("/", -1)) {
        path.add(path.isEmpty() ? root : child(path.get(path.size() - 1), key));
      }
    }
    return path;
  }

  /** Whether an id makes this part the base of the $refs in it. */
  private boolean isOwnDocument(Object part) {
    Object id = child(part, idKeyword);
    return id instanceof String && !((String) id).startsWith("#");
  }

  private static Object child(Object parent, String key) {
    if (parent instanceof List && INDEX.matcher(key).matches()) {
      int index = Integer.parseInt(key);
      return index < ((List<?>) parent).size() ? ((List<?>) parent).get(index) : null;
    }
    String name = key.replace("~1", "/").replace("~0", "~");
    return parent instanceof Map ? ((Map<?, ?>) parent).get(name) : null;
  }

  private static String decoded(String pointer) {
    try {
      return URLDecoder.decode(pointer.replace("+", "%2B"), "UTF-8");
    } catch (UnsupportedEncodingException | IllegalArgumentException error) {
      return pointer; // Its percent signs are no escapes.
    }
  }
}
