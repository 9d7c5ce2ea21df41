package onnxbake;

import static java.util.Collections.emptyList;
import static java.util.Collections.emptyMap;
import static java.util.Collections.singletonList;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The keywords of one part of a JSON schema that limit its values, and where that part is. */
final class Schema {
  /** The work of reading one, for {@link Nfa#spend}. */
  private static final int STEPS = 20;

  private static final List<String> TYPES =
      words("object array string number integer boolean null");

  /** The keywords that limit only one type, in the order of {@link #TYPES}. */
  private static final List<List<String>> OF_TYPE =
      Arrays.asList(
          words(
              "properties required additionalProperties patternProperties propertyNames"
                  + " minProperties maxProperties dependencies dependentRequired dependentSchemas"
                  + " unevaluatedProperties"),
          words("items minItems maxItems prefixItems contains uniqueItems unevaluatedItems"),
          words("minLength maxLength format pattern"),
          words("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf divisibleBy"));

  private static final List<String> OF_ANY_TYPE =
      words(
          "type enum const $ref anyOf allOf oneOf not if $dynamicRef $recursiveRef extends disallow");

  private static final List<String> ENFORCED =
      words(
          "type enum const $ref anyOf allOf properties required additionalProperties items minItems"
              + " maxItems minLength maxLength format minimum maximum");

  final String pointer;
  private final Nfa budget;
  private final Map<String, Object> keywords = new HashMap<>();

  /** Keys that limit no value, such as {@code description} or an unknown one, are dropped. */
  Schema(Object json, String pointer, Nfa budget) {
    this.pointer = pointer;
    this.budget = budget;
    budget.spend(STEPS + pointer.length() / 8);
    if (json instanceof Map) {
      keep((Map<?, ?>) json, OF_ANY_TYPE);
      for (List<String> names : OF_TYPE) {
        keep((Map<?, ?>) json, names);
      }
      keywords.remove("uniqueItems", false);
      if (has("format") && format("string") == null && format("integer") == null) {
        keywords.remove("format");
      }
    } else if (Boolean.FALSE.equals(json)) {
      keywords.put("enum", emptyList());
    } else if (!Boolean.TRUE.equals(json)) {
      throw error("a schema must be an object, true or false", "correct it");
    }
  }

  boolean has(String keyword) {
    return keywords.containsKey(keyword);
  }

  <T> T get(String keyword, Class<T> type, T otherwise) {
    if (has(keyword) && !type.isInstance(keywords.get(keyword))) {
      throw invalid(keyword);
    }
    return has(keyword) ? type.cast(keywords.get(keyword)) : otherwise;
  }

  /** Returns a keyword such as {@code maxLength}. A count that no answer reaches is unlimited. */
  int count(String keyword, int otherwise) {
    double count = get(keyword, Number.class, otherwise).doubleValue();
    if (count < 0 || count != Math.rint(count)) {
      throw invalid(keyword);
    }
    return count < 1 << 30 ? (int) count : JsonLimits.UNLIMITED;
  }

  /** Returns the automaton of its format for this type, or null if there is none. */
  int[][] format(String type) {
    return has("format") ? Automata.named(type + " " + formatName()) : null;
  }

  String formatName() {
    return String.valueOf(keywords.get("format"));
  }

  /** Returns the values of {@code const} or {@code enum}. */
  List<?> listed() {
    return has("const") ? singletonList(keywords.get("const")) : list("enum");
  }

  /** Returns the types that it names, or else those that its keywords are about. */
  List<String> types() {
    boolean isOne = keywords.get("type") instanceof String;
    List<String> types = isOne ? singletonList((String) keywords.get("type")) : strings("type");
    if (!TYPES.containsAll(types) || has("type") && types.isEmpty()) {
      throw invalid("type");
    }
    for (int at = 0; at < OF_TYPE.size() && !has("type"); at++) {
      if (!Collections.disjoint(OF_TYPE.get(at), keywords.keySet())) {
        boolean isOfNumbers = TYPES.get(at).equals("string") && format("integer") != null;
        types.add(isOfNumbers ? "integer" : TYPES.get(at));
      }
    }
    return types;
  }

  List<String> strings(String keyword) {
    List<String> strings = new ArrayList<>();
    for (Object value : list(keyword)) {
      if (!(value instanceof String)) {
        throw invalid(keyword);
      }
      strings.add((String) value);
    }
    return strings;
  }

  /** Returns the schema under a keyword such as {@code items}. By default it allows any value. */
  Schema part(String keyword) {
    if (keywords.get(keyword) instanceof List) {
      throw refusal("a list of " + keyword);
    }
    return new Schema(keywords.getOrDefault(keyword, true), pointer + "/" + keyword, budget);
  }

  Map<String, Schema> properties() {
    Map<?, ?> listed = get("properties", Map.class, emptyMap());
    Map<String, Schema> properties = new LinkedHashMap<>();
    for (Map.Entry<?, ?> each : listed.entrySet()) {
      String key = (String) each.getKey();
      String step = key.replace("~", "~0").replace("/", "~1").replace("%", "%25");
      properties.put(key, new Schema(each.getValue(), pointer + "/properties/" + step, budget));
    }
    return properties;
  }

  List<Schema> branches(String keyword) {
    List<Schema> branches = new ArrayList<>();
    for (Object branch : list(keyword)) {
      branches.add(new Schema(branch, pointer + "/" + keyword + "/" + branches.size(), budget));
    }
    return branches;
  }

  boolean isOnlyAChoice() {
    return words("$ref anyOf").containsAll(keywords.keySet());
  }

  Schema without(String keyword) {
    Schema rest = new Schema(keywords, pointer, budget);
    rest.keywords.remove(keyword);
    return rest;
  }

  Schema withTypes(List<String> types) {
    Schema typed = without("type");
    typed.keywords.put("type", types);
    return typed;
  }

  /** Returns this schema with the keywords that stand beside it, as beside its {@code $ref}. */
  Schema with(Schema beside) {
    Schema both = new Schema(keywords, pointer, budget);
    for (Map.Entry<String, Object> each : beside.keywords.entrySet()) {
      String name = each.getKey();
      // additionalProperties means "all but the properties" of its own schema.
      boolean clashes =
          has(name) && !text(keywords.get(name)).equals(text(each.getValue()))
              || name.equals("properties") && has("additionalProperties")
              || name.equals("additionalProperties") && has("properties");
      if (clashes) {
        throw beside.refusal(name + " across $ref, anyOf or allOf");
      }
      both.keywords.put(name, each.getValue());
    }
    return both;
  }

  /** Refuses the keywords that Java lacks, among those about this type, or about any for null. */
  void checkKeywords(String type) {
    int at = TYPES.indexOf("integer".equals(type) ? "number" : type);
    if (at < OF_TYPE.size()) {
      for (String keyword : at < 0 ? OF_ANY_TYPE : OF_TYPE.get(at)) {
        if (has(keyword) && !ENFORCED.contains(keyword)) {
          throw refusal(keyword);
        }
      }
    }
  }

  /** Returns one of its values or keys as JSON. That counts as work, since it may be long. */
  String text(Object value) {
    String text = Json.write(value);
    budget.spend(text.length());
    return text;
  }

  InputException refusal(String what) {
    return error("Java cannot enforce " + what, "compile the schema with `onnxbake grammar`");
  }

  InputException error(String problem, String cure) {
    return new InputException("in the JSON schema at " + pointer + ", " + problem + ": " + cure);
  }

  private InputException invalid(String keyword) {
    return error(keyword + " is not valid in draft 2020-12", "correct it");
  }

  private List<?> list(String keyword) {
    List<?> list = get(keyword, List.class, emptyList());
    budget.spend(list.size());
    return list;
  }

  private void keep(Map<?, ?> json, List<String> names) {
    for (String name : names) {
      if (json.containsKey(name)) {
        keywords.put(name, json.get(name));
      }
    }
  }

  private static List<String> words(String text) {
    return Arrays.asList(text.split(" "));
  }
}
