package onnxbake;

import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BooleanSupplier;

/** Refuses a bundle that this runtime would misread or crash on, by {@code known_faults.json}. */
final class KnownFaults {
  private final List<?> rows;
  private final String runtimeVersion;
  private final String processor;

  /** {@code architecture} is a value of the system property {@code os.arch}. */
  KnownFaults(List<?> rows, String runtimeVersion, String architecture) {
    this.rows = rows;
    this.runtimeVersion = runtimeVersion;
    this.processor = processor(architecture);
  }

  static List<?> table() {
    return Json.array(SharedTables.read("known_faults.json"));
  }

  /** {@code optimizes} takes a trial to answer, so it is asked only if a row depends on it. */
  void check(String name, Metadata metadata, boolean prepacks, BooleanSupplier optimizes) {
    String baker = (String) metadata.object("versions").get("onnxbake");
    Map<Object, Object> facts = new HashMap<>(metadata.facts);
    facts.put("baked_by", majorAndMinor(baker));
    facts.put("runtime", majorAndMinor(runtimeVersion));
    facts.put("processor", processor);
    facts.put("prepacking", prepacks);
    for (Object each : rows) {
      Map<?, ?> row = (Map<?, ?>) each;
      Map<?, ?> when = (Map<?, ?>) row.get("when");
      if (applies(when, facts, optimizes)) {
        String bundle = name + ", baked at " + facts.get("precision") + " by onnxbake " + baker;
        String where = " on ONNX Runtime " + runtimeVersion + " on " + processor;
        String hint =
            when.containsKey("prepacking") ? " (Weights.IN_PLACE turns prepacking off)" : "";
        throw new BundleException(
            bundle + ", " + row.get("fault") + where + ": " + row.get("cure") + hint);
      }
    }
  }

  private static boolean applies(
      Map<?, ?> when, Map<Object, Object> facts, BooleanSupplier optimizes) {
    for (Map.Entry<?, ?> condition : when.entrySet()) {
      if (!condition.getKey().equals("optimizations")
          && !((List<?>) condition.getValue()).contains(facts.get(condition.getKey()))) {
        return false;
      }
    }
    List<?> optimizations = (List<?>) when.get("optimizations");
    return optimizations == null || optimizations.contains(optimizes.getAsBoolean());
  }

  private static String majorAndMinor(String version) {
    return version.replaceFirst("^(\\d+\\.\\d+).*", "$1");
  }

  private static String processor(String architecture) {
    String name = architecture.toLowerCase(Locale.ROOT);
    if (name.matches("amd64|x64|x86.*|i[3-6]86")) {
      return "x86";
    }
    return name.matches("aarch64|arm64.*") ? "arm64" : "other";
  }
}
