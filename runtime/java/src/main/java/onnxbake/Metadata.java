package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The JSON metadata that a bake stores in a bundle. docs/bundle.md describes its keys. */
final class Metadata {
  static final String KEY = "onnxbake";
  private static final int FORMAT = 1;

  final String json;
  final Map<Object, Object> facts;
  final String task;

  /** The size of the bundle, with its data file. */
  final long bytes;

  /** About how many parameters the model has, going by its size and its precision. */
  final double parameterCount;

  /** {@code json} is null if the model has nothing under {@link #KEY}. */
  Metadata(String path, String json, long fileBytes) {
    Map<String, Object> stored;
    try {
      stored = Json.object(json == null ? "{}" : json);
    } catch (IllegalArgumentException error) {
      throw Failures.ofDamage(path, "its metadata is no JSON");
    }
    Object format = stored.get("format");
    if (format instanceof Double && (Double) format > FORMAT) {
      String problem = path + " is a bundle of the newer format " + ((Double) format).intValue();
      throw new BundleException(
          problem + ", and this onnxbake reads up to " + FORMAT + ": upgrade onnxbake");
    }
    if (!(format instanceof Double && stored.get("task") instanceof String)) {
      throw new BundleException(path + " is an ONNX model but no bundle: " + Failures.BUILD);
    }
    this.json = json;
    this.task = (String) stored.get("task");
    this.facts = stored.containsKey("method") ? new HashMap<>() : releasedFacts(stored);
    facts.putAll(stored);
    Number dataBytes = (Number) facts.get("external_data_bytes");
    this.bytes = fileBytes + (dataBytes == null ? 0 : dataBytes.longValue());
    this.parameterCount = bytes * 8.0 / bits(String.valueOf(facts.get("precision")));
  }

  Map<?, ?> object(String key) {
    return (Map<?, ?>) facts.get(key);
  }

  List<?> list(String key) {
    return (List<?>) facts.get(key);
  }

  /** Whether a model that generates reads its prompt with an encoder, as T5 does. */
  boolean hasEncoder() {
    return object("defaults").get("decoder_start_token_id") != null;
  }

  /** Returns a whole number of the object {@code batch}. */
  long batch(String key) {
    return ((Number) object("batch").get(key)).longValue();
  }

  /** Returns what a bundle from before 0.3.0 does not say. A new task never goes into that file. */
  private static Map<Object, Object> releasedFacts(Map<String, Object> stored) {
    Map<String, Object> table = Json.object(SharedTables.read("released_facts.json"));
    Map<Object, Object> facts = new HashMap<>((Map<?, ?>) table.get("every task"));
    facts.putAll((Map<?, ?>) table.getOrDefault(stored.get("task"), facts));
    Map<Object, Object> batch = new HashMap<>((Map<?, ?>) facts.get("batch"));
    Object chat = stored.get("chat");
    long template = bytes(stored, "prefix") + bytes(chat, "before") + bytes(chat, "after");
    batch.put("template_bytes", template);
    facts.put("batch", batch);
    return facts;
  }

  /** The bits of a weight are the number in the name of its precision, such as {@code int4}. */
  private static int bits(String precision) {
    String digits = precision.replaceAll("\\D", "");
    return digits.isEmpty() ? Byte.SIZE : Integer.parseInt(digits);
  }

  /** The length of a string in a JSON object, or 0 if either is null. */
  private static long bytes(Object object, String key) {
    Object text = object == null ? null : ((Map<?, ?>) object).get(key);
    return text == null ? 0 : text.toString().getBytes(UTF_8).length;
  }
}
