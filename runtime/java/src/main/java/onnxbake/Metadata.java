package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Collections;
import java.util.List;
import java.util.Map;

/** The JSON metadata that a bake stores in a bundle. */
final class Metadata {
  static final String KEY = "onnxbake";
  private static final int FORMAT = 1;

  final String json;
  final Map<String, Object> facts;
  final String model;
  final String task;
  final Map<?, ?> defaults;

  /** The names that were given to {@code --with}. */
  final List<?> features;

  /** The labels of a bundle that classifies texts or tokens. Other bundles have none. */
  final List<?> labels;

  /** The bytes of the prefix and the chat template, which go around each text. */
  final long templateBytes;

  /** Null unless the baked length limit is a ceiling, which results rarely reach. */
  final Number expectedNewTokens;

  /** The most values that the input {@code seed} takes. */
  final int seeds;

  final boolean hasDefaultGrammar;

  /** The version of onnxbake that baked the bundle. */
  final String bakedBy;

  /** About how many parameters the model has, going by its size and its precision. */
  final double parameterCount;

  /** Reads metadata that has no file, and so no parameters. */
  Metadata(String path, String json) {
    this(path, json, 0);
  }

  /** {@code json} is null if the model has nothing under {@link #KEY}. */
  Metadata(String path, String json, long fileBytes) {
    try {
      facts = Json.object(json == null ? "{}" : json);
    } catch (IllegalArgumentException error) {
      throw Failures.ofDamage(path, "its metadata is no JSON");
    }
    Object format = facts.get("format");
    if (format instanceof Double && (Double) format > FORMAT) {
      String problem = path + " is a bundle of the newer format " + ((Double) format).intValue();
      throw new BundleException(
          problem + ", and this onnxbake reads up to " + FORMAT + ": upgrade onnxbake");
    }
    Object task = facts.get("task");
    Object defaults = facts.get("defaults");
    if (!(format instanceof Double && task instanceof String && defaults instanceof Map)) {
      throw noBundle(path);
    }
    this.json = json;
    this.model = String.valueOf(facts.get("model"));
    this.task = (String) task;
    this.defaults = (Map<?, ?>) defaults;
    this.features = list(facts.get("features")); // Bundles of the first release have no such key.
    this.labels = list(facts.get("labels"));
    Object chat = facts.get("chat");
    this.templateBytes = bytes(facts, "prefix") + bytes(chat, "before") + bytes(chat, "after");
    Map<?, ?> limits = (Map<?, ?>) facts.get("limits");
    this.expectedNewTokens = limits == null ? null : (Number) limits.get("expected_new_tokens");
    Number seeds = limits == null ? null : (Number) limits.get("seeds");
    this.seeds = seeds == null ? 1 : seeds.intValue();
    this.hasDefaultGrammar = Boolean.TRUE.equals(facts.get("has_default_grammar"));
    Map<?, ?> versions = (Map<?, ?>) facts.get("versions");
    this.bakedBy = String.valueOf(versions == null ? null : versions.get("onnxbake"));
    Number dataBytes = (Number) facts.get("external_data_bytes");
    long bytes = fileBytes + (dataBytes == null ? 0 : dataBytes.longValue());
    this.parameterCount = bytes * 8.0 / bits(String.valueOf(facts.get("precision")));
  }

  /** The bits of a weight are the number in the name of its precision, such as {@code int4}. */
  private static int bits(String precision) {
    String digits = precision.replaceAll("\\D", "");
    return digits.isEmpty() ? Byte.SIZE : Integer.parseInt(digits);
  }

  private static List<?> list(Object value) {
    return value instanceof List ? (List<?>) value : Collections.emptyList();
  }

  /** The length of a string in a JSON object, or 0 if either is null. */
  private static long bytes(Object object, String key) {
    Object text = object == null ? null : ((Map<?, ?>) object).get(key);
    return text == null ? 0 : text.toString().getBytes(UTF_8).length;
  }

  private static BundleException noBundle(String path) {
    return new BundleException(path + " is an ONNX model but no bundle: " + Failures.BUILD);
  }
}
