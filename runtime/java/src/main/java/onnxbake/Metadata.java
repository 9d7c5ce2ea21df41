package onnxbake;

import java.util.Map;

/** What a bundle says about itself. */
final class Metadata {
  static final String KEY = "onnxbake";
  private static final int FORMAT = 1;

  final String json;
  final String task;
  final boolean hasSeed;

  /** {@code json} is null if the model has nothing under {@link #KEY}. */
  Metadata(String path, String json) {
    Map<String, Object> facts;
    try {
      facts = Json.object(json == null ? "{}" : json);
    } catch (IllegalArgumentException error) {
      throw noBundle(path);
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
    this.task = (String) task;
    this.hasSeed = ((Map<?, ?>) defaults).containsKey("seed");
  }

  private static BundleException noBundle(String path) {
    return new BundleException(path + " is an ONNX model but no bundle: " + Failures.BUILD);
  }
}
