package onnxbake;

import static onnxbake.JsonLimits.UNLIMITED;
import static onnxbake.Nfa.NOWHERE;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Adds the JSON texts that a schema allows to an {@link Nfa}, which several schemas may share.
 *
 * <p>They are the texts that Python's compiler allows: keys come in the schema's order, and the
 * only white space is an optional space after a colon and after a comma.
 */
final class SchemaCompiler {
  private static final List<String> ALL_TYPES =
      Arrays.asList("string", "number", "boolean", "null", "object", "array");
  private static final List<String> SCALARS = ALL_TYPES.subList(0, 4);
  private static final int MAX_RANGE = 1000;

  /** How deep a value is. */
  private static final class Place {
    /** How many recursive schemas it is in. */
    final int depth;

    /** How many of the arrays and objects around it the schema says nothing about. */
    final int freeDepth;

    final Counter counter;

    Place(int depth, int freeDepth, Counter counter) {
      this.depth = depth;
      this.freeDepth = freeDepth;
      this.counter = counter;
    }
  }

  /** An item of a list, or an entry of a map. */
  private interface Item {
    int add(Place place, int then);
  }

  private final Nfa nfa;
  private final SchemaDocument document;
  private final JsonLimits limits;

  private SchemaCompiler(Nfa nfa, SchemaDocument document, JsonLimits limits) {
    this.nfa = nfa;
    this.document = document;
    this.limits = limits;
  }

  /** Adds the values of a schema that {@link Json#exact} has read, and returns their start. */
  static int add(Nfa nfa, Object json, JsonLimits limits, int then) {
    SchemaCompiler compiler = new SchemaCompiler(nfa, new SchemaDocument(json, nfa), limits);
    Schema root = compiler.document.root();
    return compiler.referred(root, root, new Place(0, 0, Counter.NONE), then);
  }

  private int value(Schema schema, Place place, int then) {
    schema.checkKeywords(null);
    if (schema.has("$ref")) {
      Schema target = document.target(schema);
      return referred(target, target.with(schema.without("$ref")), place, then);
    }
    if (schema.has("allOf")) {
      Schema whole = schema.without("allOf");
      for (Schema part : schema.branches("allOf")) {
        whole = part.with(whole);
      }
      return value(whole, place, then);
    }
    int start = NOWHERE;
    if (schema.has("anyOf")) {
      for (Schema branch : schema.branches("anyOf")) {
        start = nfa.either(start, value(branch.with(schema.without("anyOf")), place, then));
      }
      return start;
    }
    if (schema.has("const") || schema.has("enum")) {
      return listed(schema, place, then);
    }
    List<String> types = schema.types();
    if (types.isEmpty()) {
      types = place.freeDepth < limits.maxDepth ? ALL_TYPES : SCALARS;
      place = new Place(place.depth, place.freeDepth + 1, place.counter);
    }
    for (String type : types) {
      schema.checkKeywords(type);
      start = nfa.either(start, ofType(type, schema, place, then));
    }
    return start;
  }

  private int referred(Schema target, Schema whole, Place place, int then) {
    int depth = place.depth + (document.isLevelOfRecursion(target) ? 1 : 0);
    Place inner = new Place(depth, place.freeDepth, place.counter);
    return depth > limits.maxDepth ? NOWHERE : value(whole, inner, then);
  }

  private int ofType(String type, Schema schema, Place place, int then) {
    Counter counter = place.counter;
    switch (type) {
      case "object":
        return object(schema, place, then);
      case "array":
        return array(schema, place, then);
      case "string":
        return nfa.text("\"", counter, contents(schema, counter, nfa.text("\"", counter, then)));
      case "boolean":
        return nfa.either(nfa.text("true", counter, then), nfa.text("false", counter, then));
      case "null":
        return nfa.text("null", counter, then);
      default:
        return number(type, schema, counter, then);
    }
  }

  /** Adds the values of {@code const} or {@code enum} that the keywords beside it allow too. */
  private int listed(Schema schema, Place place, int then) {
    Schema rest = schema.without(schema.has("const") ? "const" : "enum");
    int[] allowed = null;
    if (rest.has("enum") || !rest.types().isEmpty()) {
      rest = rest.has("type") ? rest : rest.withTypes(ALL_TYPES);
      SchemaCompiler unlimited = new SchemaCompiler(nfa, document, limits.onlyDepth());
      int others = unlimited.value(rest, new Place(place.depth, 0, Counter.NONE), Nfa.END);
      if (others == NOWHERE) {
        return NOWHERE;
      }
      allowed = Dfa.tensor(nfa, others);
    }
    int start = NOWHERE;
    for (Object value : schema.listed()) {
      String text = schema.text(value);
      if (allowed == null || Dfa.accepts(allowed, text)) {
        start = nfa.either(start, written(value, place.counter, then));
      }
    }
    return start;
  }

  /** Adds the ways to write this very value. */
  private int written(Object value, Counter counter, int then) {
    List<String> tokens = Json.tokens(value);
    Collections.reverse(tokens);
    for (String token : tokens) {
      boolean isMark = token.equals(",") || token.equals(":");
      then = nfa.text(token, counter, isMark ? space(counter, then) : then);
    }
    return then;
  }

  private int number(String type, Schema schema, Counter counter, int then) {
    String name = schema.format("integer") == null ? type : "integer " + schema.formatName();
    for (String keyword : new String[] {"minimum", "maximum"}) {
      if (schema.has(keyword)) {
        name += " " + keyword + " " + schema.get(keyword, Number.class, null).doubleValue();
      }
    }
    int[][] states = Automata.named(name);
    if (states != null) {
      return nfa.automaton(states, counter, counter, then);
    }
    double lowest = Math.ceil(schema.get("minimum", Number.class, Double.NaN).doubleValue());
    double highest = Math.floor(schema.get("maximum", Number.class, Double.NaN).doubleValue());
    boolean isShort = highest - lowest <= MAX_RANGE && Math.abs(lowest) < 1e15;
    if (!isShort || !type.equals("integer")) {
      String keyword = schema.has("minimum") ? "minimum" : "maximum";
      throw schema.refusal(keyword + ", except in a common range or a short one of integers");
    }
    List<Long> values = new ArrayList<>();
    for (long value = (long) lowest; value <= highest; value++) {
      values.add(value);
    }
    Schema range = new Schema(Collections.singletonMap("enum", values), schema.pointer, nfa);
    Schema whole = range.with(schema.without("minimum").without("maximum"));
    return listed(whole, new Place(0, 0, counter), then);
  }

  /** Adds what is between a string's quotes. With a length, it has only the needed escapes. */
  private int contents(Schema schema, Counter counter, int then) {
    int[][] format = schema.format("string");
    boolean hasLength = schema.has("minLength") || schema.has("maxLength");
    if (format != null && hasLength) {
      throw schema.refusal("minLength or maxLength beside a format");
    }
    int fewest = schema.count("minLength", 0);
    int most = most(schema, "maxLength", Math.max(fewest, limits.maxLength), counter);
    if (format != null || !hasLength && most == UNLIMITED) {
      int[][] states = format == null ? Automata.named("string") : format;
      return nfa.automaton(states, counter, counter, then);
    }
    return most < fewest ? NOWHERE : characters(fewest, most, counter, then);
  }

  private int characters(int fewest, int most, Counter counter, int then) {
    int[][] character = Automata.named("character");
    boolean counts = fewest < most && most < UNLIMITED;
    Counter within = counts ? counter.counting(0, most) : counter;
    Counter atEnd = counts ? counter.counting(1, most + 1) : counter;
    int start = then;
    if (fewest < most && then != NOWHERE) {
      start = nfa.state();
      nfa.link(start, then);
      nfa.link(start, nfa.automaton(character, within, atEnd, start));
    }
    for (int count = 0; count < fewest && start != NOWHERE; count++) {
      start = nfa.automaton(character, within, atEnd, start);
    }
    return start;
  }

  private int array(Schema schema, Place place, int then) {
    int fewest = schema.count("minItems", 0);
    int most = most(schema, "maxItems", Math.max(fewest, limits.maxItems), place.counter);
    Schema items = schema.part("items");
    int end = nfa.text("]", place.counter, then);
    Item item = (inner, next) -> value(items, inner, next);
    int some = repeated(item, Math.max(fewest, 1), most, place, end);
    return nfa.text("[", place.counter, nfa.either(some, fewest == 0 ? end : NOWHERE));
  }

  /**
   * An object with listed keys has no others, unless {@code additionalProperties} asks for them.
   */
  private int object(Schema schema, Place place, int then) {
    Counter counter = place.counter;
    Schema others = schema.part("additionalProperties");
    Set<String> required = new LinkedHashSet<>(schema.strings("required"));
    Map<String, Schema> listed = schema.properties();
    for (String key : required) {
      listed.putIfAbsent(key, others);
    }
    List<String> keys = new ArrayList<>(listed.keySet());

    // These are where the rest begins, if no member came before it and if one did.
    int asFirst = nfa.text("}", counter, then);
    int asLater = asFirst;
    if (schema.has("additionalProperties") || keys.isEmpty()) {
      // Beside listed keys nothing is counted, since a key's first byte does not tell which it is.
      int most =
          keys.isEmpty() ? most(schema, "maxProperties", limits.maxItems, counter) : UNLIMITED;
      Item entry = (inner, next) -> entry(keys, others, inner, next);
      int entries = repeated(entry, 1, most, place, asLater);
      asFirst = nfa.either(entries, asFirst);
      asLater = nfa.either(comma(counter, counter, entries), asLater);
    }
    Collections.reverse(keys);
    for (String key : keys) {
      int value = value(listed.get(key), place, asLater);
      int member = nfa.text(schema.text(key) + ":", counter, space(counter, value));
      boolean isRequired = required.contains(key);
      asFirst = nfa.either(member, isRequired ? NOWHERE : asFirst);
      asLater = nfa.either(comma(counter, counter, member), isRequired ? NOWHERE : asLater);
    }
    return nfa.text("{", counter, asFirst);
  }

  /** Adds a member whose key is none of the {@code listed} ones. */
  private int entry(List<String> listed, Schema values, Place place, int then) {
    Counter counter = place.counter;
    int rest = nfa.text(":", counter, space(counter, value(values, place, then)));
    if (listed.isEmpty() || rest == NOWHERE) {
      return ofType("string", new Schema(true, values.pointer, nfa), place, rest);
    }
    List<String> taken = new ArrayList<>();
    for (String key : listed) {
      taken.add(Json.write(key));
    }
    int contents = characters(0, UNLIMITED, counter, nfa.text("\"", counter, rest));
    return nfa.without(nfa.text("\"", counter, contents), taken);
  }

  /** Adds one or more items. The fewest are copies, and the graph counts commas for the most. */
  private int repeated(Item item, int fewest, int most, Place place, int then) {
    if (most < fewest || then == NOWHERE) {
      return NOWHERE;
    }
    boolean counts = fewest < most && most < UNLIMITED;
    Counter atComma = counts ? place.counter.counting(1, most) : place.counter;
    Counter within = counts ? place.counter.inside(most) : place.counter;
    Place inner = new Place(place.depth, place.freeDepth, within);
    int afterLast = nfa.state();
    int start = item.add(inner, afterLast);
    nfa.link(afterLast, then);
    nfa.link(afterLast, fewest < most ? comma(atComma, within, start) : NOWHERE);
    for (int count = 1; count < fewest && start != NOWHERE; count++) {
      start = item.add(inner, comma(atComma, within, start));
    }
    return start;
  }

  /** Returns the schema's own bound, or else the default, as far as the graph can count it. */
  private static int most(Schema schema, String keyword, int otherwise, Counter counter) {
    int most = schema.count(keyword, otherwise);
    if (most == UNLIMITED || counter.canCount(most, !keyword.equals("maxLength"))) {
      return most;
    }
    if (schema.has(keyword)) {
      throw schema.error(
          keyword + " is too large for a value so deep in lists", "lower or drop it");
    }
    return UNLIMITED;
  }

  private int comma(Counter atComma, Counter after, int then) {
    return nfa.text(",", atComma, space(after, then));
  }

  private int space(Counter counter, int then) {
    return nfa.either(nfa.text(" ", counter, then), then);
  }
}
