package onnxbake;

import static onnxbake.WireField.encoded;
import static onnxbake.WireField.integer;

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

  private static final int IR_VERSION = 10;
  private static final int OPSET = 21;
  private static final int INT64 = 7;
  private static final int DOUBLE = 11;

  private FoldingTrial() {}

  static boolean passes(SessionOptions options) {
    try {
      OrtEnvironment.getEnvironment().createSession(model(), options).close();
      return false;
    } catch (OrtException error) {
      return error.getMessage().contains(KEPT);
    }
  }

  /** The numbers are those of the fields in onnx.proto. Hardmax has no kernel for doubles. */
  private static byte[] model() {
    byte[] graph =
        encoded(
            7,
            node(FOLDED, "Hardmax", "x", "y"),
            node("shape", "Shape", "y", "size"),
            node(KEPT, "Hardmax", "other", "z"),
            encoded(2, "trial"),
            encoded(11, vector("x", DOUBLE)),
            encoded(11, vector("other", DOUBLE)),
            encoded(12, vector("size", INT64)),
            encoded(12, vector("z", DOUBLE)));
    return WireField.joined(integer(1, IR_VERSION), graph, encoded(8, integer(2, OPSET)));
  }

  private static byte[] node(String name, String operator, String input, String output) {
    return encoded(
        1, encoded(1, input), encoded(2, output), encoded(3, name), encoded(4, operator));
  }

  /** Returns the description of a tensor of the shape [1]. */
  private static byte[] vector(String name, int type) {
    byte[] shape = encoded(2, encoded(1, integer(1, 1)));
    return WireField.joined(encoded(1, name), encoded(2, encoded(1, integer(1, type), shape)));
  }
}
