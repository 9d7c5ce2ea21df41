package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtProvider;
import ai.onnxruntime.OrtSession.SessionOptions;
import ai.onnxruntime.OrtSession.SessionOptions.OptLevel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import onnxbake.OpenOptions.Weights;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The runtimes, options and execution providers on which a bundle is refused. */
@Tag("runtimes")
class RuntimeTest {
  private static final Path INT4 = Fixtures.shared("int4.onnx");
  private static final OpenOptions OPTIONS = new OpenOptions().withThreads(1);

  private final OrtEnvironment environment = OrtEnvironment.getEnvironment();

  @TempDir Path folder;

  @Test
  void theTestsRunOnTheRuntimeThatTheyWereGiven() {
    assertEquals(System.getProperty("runtime.version"), environment.getVersion());
  }

  @Test
  void aRowAppliesOnlyIfAllItsConditionsHold() {
    List<?> rows =
        Json.array(
            """
            [{"when": {"portable": [false], "baked_by": ["0.1"], "runtime": ["1.2", "1.23"],
                       "processor": ["arm64"], "optimizations": [true]},
              "fault": "crashes", "cure": "upgrade"}]""");
    String json =
        """
        {"format": 1, "task": "embed", "defaults": {}, "precision": "int4", "portable": false,
         "versions": {"onnxbake": "0.1.7"}}""";
    var metadata = new Metadata("a", json, 0);
    var faults = new KnownFaults(rows, "1.23.2", "aarch64");
    assertEquals(
        "a, baked at int4 by onnxbake 0.1.7, crashes on ONNX Runtime 1.23.2 on arm64: upgrade",
        assertThrows(BundleException.class, () -> faults.check("a", metadata, true, () -> true))
            .getMessage());
    faults.check("a", metadata, true, () -> false);
    faults.check("a", new Metadata("a", json.replace("false", "true"), 0), true, () -> true);
    faults.check("a", new Metadata("a", json.replace("0.1.7", "0.10.0"), 0), true, () -> true);
    new KnownFaults(rows, "1.29.0", "aarch64").check("a", metadata, true, () -> true);
    new KnownFaults(rows, "1.23.2", "amd64").check("a", metadata, true, () -> true);
  }

  @Test
  void int4IsRefusedWithoutPrepacking() throws IOException, OrtException {
    String fault = Faults.of(INT4, false, true).orElseThrow();
    assertRefused(fault, OPTIONS.withWeights(Weights.IN_PLACE));
    assertRefused(fault, it -> it.addConfigEntry("session.disable_prepacking", "1"));
  }

  @Test
  void int4IsRefusedWithoutOptimizations() throws IOException, OrtException {
    String fault = Faults.of(INT4, true, false).orElseThrow();
    assertRefused(fault, it -> it.setOptimizationLevel(OptLevel.NO_OPT));
    String key = "optimization.disable_specified_optimizers";
    assertRefused(fault, it -> it.addConfigEntry(key, "ConstantFolding"));
  }

  @Test
  void int4RunsWithBasicOptimizations() throws IOException {
    var basic = OPTIONS.withSessionOptions(it -> it.setOptimizationLevel(OptLevel.BASIC_OPT));
    try (var bundle = Bundle.open("" + INT4, basic)) {
      Case.named("int4: greedy").check(bundle);
    }
  }

  @Test
  void theTrialOfTheOptimizationsWritesNoModel() throws OrtException {
    Path optimized = folder.resolve("optimized.onnx");
    try (var options = new SessionOptions()) {
      options.setOptimizedModelFilePath("" + optimized);
      assertTrue(FoldingTrial.passes(options));
    }
    assertFalse(Files.exists(optimized));
  }

  @Test
  void optionsForTheCpuPassOnARuntimeThatHasOtherProviders() throws OrtException {
    try (var options = new SessionOptions()) {
      options.addCPU(true);
      ProviderTrial.check(options, Set.of("CoreMLExecutionProvider"));
    }
    assertFalse(ProviderTrial.otherProviders().contains(OrtProvider.CPU.getName()));
  }

  /** A longer table stands in for a provider whose Gather answers an index out of range. */
  @Test
  void optionsThatTurnTheChecksOffAreRefusedByName() throws OrtException {
    try (var options = new SessionOptions();
        var table = OnnxTensor.createTensor(environment, new long[] {0, 0})) {
      options.addInitializer(ProviderTrial.TABLE, table);
      assertFails(
          InputException.class,
          "checks of its inputs: add none of the execution providers [CUDAExecutionProvider]",
          () -> ProviderTrial.check(options, Set.of("CUDAExecutionProvider")));
    }
  }

  @Test
  void optionsThatCannotBeTriedAreRefused() throws OrtException {
    try (var options = new SessionOptions()) {
      options.addConfigEntry("session.load_model_format", "ORT");
      ProviderTrial.check(options, Set.of());
      assertFails(
          InputException.class,
          "cannot try whether",
          () -> ProviderTrial.check(options, Set.of("NnapiExecutionProvider")));
    }
  }

  /** The options are given both through {@link OpenOptions} and as the caller's own. */
  private static void assertRefused(String fault, OpenOptions.SessionSetup setup)
      throws OrtException {
    assertRefused(fault, OPTIONS.withSessionOptions(setup));
    try (var own = new SessionOptions()) {
      setup.apply(own);
      assertFails(BundleException.class, fault, () -> Bundle.open("" + INT4, own));
    }
  }

  private static void assertRefused(String fault, OpenOptions options) {
    assertFails(BundleException.class, fault, () -> Bundle.open("" + INT4, options));
  }
}
