package onnxbake;

import static ai.onnxruntime.OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL;
import static onnxbake.TrialModel.INT64;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtEpDevice;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtProvider;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtSession.RunOptions;
import ai.onnxruntime.OrtSession.SessionOptions;
import java.util.Collections;
import java.util.Set;
import java.util.TreeSet;

/**
 * Refuses session options under which a bundle's checks of its inputs would not hold.
 *
 * <p>A check is a Gather that fails on an index out of range, where providers such as CUDA return
 * zeros. Options do not tell which providers they have, so one such check is run under them.
 */
final class ProviderTrial {
  static final String TABLE = "onnxbake_trial_table";

  private static final String CHECK = "onnxbake_trial_check";

  private ProviderTrial() {}

  /** Returns the names of the runtime's providers that could take a node from the CPU's. */
  static Set<String> otherProviders() throws OrtException {
    Set<String> names = new TreeSet<>();
    for (OrtProvider provider : OrtEnvironment.getAvailableProviders()) {
      if (provider != OrtProvider.CPU && provider != OrtProvider.AZURE) { // Azure has no kernels.
        names.add(provider.getName());
      }
    }
    return names.isEmpty() ? plugIns() : names;
  }

  /** A provider that a program has registered is listed only among the devices. */
  private static Set<String> plugIns() throws OrtException {
    Set<String> names = new TreeSet<>();
    try {
      for (OrtEpDevice device : OrtEnvironment.getEnvironment().getEpDevices()) {
        names.add(device.getEpName());
      }
    } catch (NoSuchMethodError error) {
      return names; // ONNX Runtime 1.23 takes no plug-ins.
    }
    names.remove(OrtProvider.CPU.getName());
    return names;
  }

  /** {@code others} is from {@link #otherProviders}. With none, there is nothing to try. */
  static void check(SessionOptions options, Set<String> others) {
    if (others.isEmpty()) {
      return;
    }
    String providers = "the execution providers " + others;
    try {
      runFailingCheck(options);
    } catch (OrtException error) {
      if (error.getMessage().contains("Name:'" + CHECK)) {
        return;
      }
      String problem = "cannot try whether these session options use any of " + providers;
      String cure = "open the bundle without them (" + error.getMessage() + ")";
      throw new InputException(problem + ": " + cure, error);
    }
    String problem = "these session options turn off a bundle's checks of its inputs";
    throw new InputException(problem + ": add none of " + providers);
  }

  private static void runFailingCheck(SessionOptions options) throws OrtException {
    byte[] model =
        TrialModel.of(
            TrialModel.node(CHECK, "Gather", "found", TABLE, "index"),
            TrialModel.zero(TABLE),
            TrialModel.input("index", INT64),
            TrialModel.output("found", INT64));
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    try (OrtSession session = environment.createSession(model, options);
        OnnxTensor index = OnnxTensor.createTensor(environment, 1L);
        RunOptions quiet = new RunOptions()) {
      quiet.setLogLevel(ORT_LOGGING_LEVEL_FATAL);
      session.run(Collections.singletonMap("index", index), quiet).close();
    }
  }
}
