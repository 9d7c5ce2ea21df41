package onnxbake;

import ai.onnxruntime.OrtEnvironment;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** What the table of known faults says of a bundle on this runtime, read without the library. */
final class Faults {
  private Faults() {}

  /** Returns the fault for which the bundle must be refused under the default options. */
  static Optional<String> of(Path bundle) throws IOException {
    return of(bundle, true, true);
  }

  static Optional<String> of(Path bundle, boolean prepacking, boolean optimizations)
      throws IOException {
    String metadata;
    try (var file = FilePart.whole(bundle.toFile())) {
      metadata = new BundleFile(file, "", false).metadata.json;
    }
    JsonObject facts = JsonParser.parseString(metadata).getAsJsonObject();
    String bakedBy = facts.getAsJsonObject("versions").get("onnxbake").getAsString();
    facts.addProperty("baked_by", withoutPatch(bakedBy));
    facts.addProperty("runtime", withoutPatch(OrtEnvironment.getEnvironment().getVersion()));
    facts.addProperty(
        "processor", System.getProperty("os.arch").equals("aarch64") ? "arm64" : "x86");
    facts.addProperty("prepacking", prepacking);
    facts.addProperty("optimizations", optimizations);
    String table = Files.readString(Path.of("../python/opening/known_faults.json"));
    return JsonParser.parseString(table).getAsJsonArray().asList().stream()
        .map(JsonElement::getAsJsonObject)
        .filter(
            row ->
                row.getAsJsonObject("when").entrySet().stream()
                    .allMatch(
                        it -> it.getValue().getAsJsonArray().contains(facts.get(it.getKey()))))
        .map(row -> row.get("fault").getAsString())
        .findFirst();
  }

  private static String withoutPatch(String version) {
    return version.substring(0, version.lastIndexOf('.'));
  }
}
