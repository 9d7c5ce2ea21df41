package onnxbake;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtProvider;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;

/** The example's APK, and the runtime that it ships. */
class ApkTest {
  static final Apk APK = new Apk("target/tiny.apk");
  static final OpenOptions OPTIONS = new OpenOptions().withThreads(2);

  @Test
  void theTestsRunOnAndroidsLibraryAndOnShrunkClasses() {
    assertTrue(OrtEnvironment.getAvailableProviders().contains(OrtProvider.NNAPI));
    assertFalse(Bundle.class.getSimpleName().equals("Bundle"));
  }

  @Test
  void theAssetIsMappedFromTheApkAndPassesItsCases() throws IOException {
    List<StreamCase> cases =
        StreamCase.all().stream().filter(it -> it.bundle().equals(Fixtures.CHAT)).toList();
    assertFalse(cases.isEmpty());
    try (var bundle = APK.openAsset(OPTIONS)) {
      assertTrue(APK.isMapped());
      cases.forEach(it -> it.check(bundle));
    }
  }

  @Test
  void theAppHasNoPermissionAndNoProviderThoughTheRuntimeAsksForThem() throws IOException {
    String asked = Files.readString(Path.of("target/aar/AndroidManifest.xml"));
    String merged = APK.report("manifest");
    assertTrue(merged.contains("example.chat.ChatActivity"), merged);
    for (String element : List.of("uses-permission", "provider")) {
      assertTrue(asked.contains(element), asked);
      assertFalse(merged.contains(element), merged);
    }
  }

  /** Native code finds the class by its name. The app has no rule of its own that keeps it. */
  @Test
  void theDexKeepsTheRuntimesClassesAndTheApkOurResource() throws IOException {
    String names = Files.readString(Path.of("target/dex-names.txt"));
    assertTrue(names.contains("\nai.onnxruntime.TensorInfo -> ai.onnxruntime.TensorInfo:"));
    try (var zip = new ZipFile(APK.path())) {
      assertNotNull(zip.getEntry("classes.dex"));
      assertNotNull(zip.getEntry("onnxbake/automata.txt"));
      assertNotNull(zip.getEntry("onnxbake/known_faults.json"));
      assertNotNull(zip.getEntry("onnxbake/released_facts.json"));
    }
  }

  @Test
  void xnnpackGivesTheSameResultsAndKeepsTheChecks() throws IOException {
    var options = OPTIONS.withSessionOptions(it -> it.addXnnpack(Map.of()));
    try (var bundle = Bundle.open(Fixtures.shared("t5.onnx").toString(), options)) {
      Case.named("t5: greedy").check(bundle);
      Case.named("t5: bad top_p").check(bundle);
    }
  }
}
