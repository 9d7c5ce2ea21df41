package onnxbake;

import static onnxbake.WireField.encoded;
import static onnxbake.WireField.integer;
import static onnxbake.WireField.joined;

/**
 * Writes the tiny models with which session options are tried, as the options tell little about
 * themselves. The numbers are those of the fields and the types in onnx.proto.
 */
final class TrialModel {
  static final int INT64 = 7;
  static final int DOUBLE = 11;

  private static final int IR_VERSION = 10;
  private static final int OPSET = 21;

  private TrialModel() {}

  /** Returns a model whose graph has these parts, which the other methods make. */
  static byte[] of(byte[]... parts) {
    byte[] graph = encoded(7, encoded(2, "trial"), joined(parts));
    return joined(integer(1, IR_VERSION), graph, encoded(8, integer(2, OPSET)));
  }

  static byte[] node(String name, String operator, String output, String... inputs) {
    byte[] fields = joined(encoded(2, output), encoded(3, name), encoded(4, operator));
    for (String input : inputs) {
      fields = joined(fields, encoded(1, input));
    }
    return encoded(1, fields);
  }

  /** Returns an int64 initializer with the value [0]. */
  static byte[] zero(String name) {
    return encoded(5, integer(1, 1), integer(2, INT64), integer(7, 0), encoded(8, name));
  }

  static byte[] input(String name, int type, int... shape) {
    return encoded(11, description(name, type, shape));
  }

  static byte[] output(String name, int type, int... shape) {
    return encoded(12, description(name, type, shape));
  }

  private static byte[] description(String name, int type, int[] shape) {
    byte[] sizes = {};
    for (int size : shape) {
      sizes = joined(sizes, encoded(1, integer(1, size)));
    }
    return joined(encoded(1, name), encoded(2, encoded(1, integer(1, type), encoded(2, sizes))));
  }
}
