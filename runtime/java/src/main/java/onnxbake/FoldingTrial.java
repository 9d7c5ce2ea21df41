package onnxbake;

import static onnxbake.TrialModel.DOUBLE;
import static onnxbake.TrialModel.INT64;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession.SessionOptions;

/**
 * Finds out whether session options let ONNX Runtime fold constants, which is the graph
 * optimization that int4 weights need. The options have no method that tells.
 *
 * <p>It loads a model with two nodes that no kernel can run, and the error names the first that is
 * left. Only the shape of the first one's output is used, so folding removes it. As the model never
 * loads, it is never saved over the file that the options may name for an optimized model.
 */
final class FoldingTrial {
  private static final String FOLDED = "onnxbake_trial_folded";
  private static final String KEPT = "onnxbake_trial_kept";

  private FoldingTrial() {}

  static boolean passes(SessionOptions options) {
    try {
      OrtEnvironment.getEnvironment().createSession(model(), options).close();
      return false;
    } catch (OrtException error) {
      return error.getMessage().contains(KEPT);
    }
  }

  /** Hardmax has no kernel for doubles. */
  private static byte[] model() {
    return TrialModel.of(
        TrialModel.node(FOLDED, "Hardmax", "y", "x"),
        TrialModel.node("shape", "Shape", "size", "y"),
        TrialModel.node(KEPT, "Hardmax", "z", "other"),
        TrialModel.input("x", DOUBLE, 1),
        TrialModel.input("other", DOUBLE, 1),
        TrialModel.output("size", INT64, 1),
        TrialModel.output("z", DOUBLE, 1));
  }
}
