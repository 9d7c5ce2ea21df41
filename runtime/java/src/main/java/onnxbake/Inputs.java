package onnxbake;

import static ai.onnxruntime.OnnxTensor.createTensor;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import ai.onnxruntime.NodeInfo;
import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.TensorInfo;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** Input tensors, by name. */
final class Inputs implements AutoCloseable {
  private static final int MAX_BYTES = 1 << 30;

  final Map<String, OnnxTensor> tensors = new HashMap<>();
  private final OrtEnvironment env = OrtEnvironment.getEnvironment();

  /**
   * Adds a tensor for each value that has an input. A value is an array of that input's type, or a
   * buffer of samples. A text goes into its twin of bytes if there is one.
   */
  Inputs fill(Map<String, NodeInfo> inputs, Map<String, Object> values) throws OrtException {
    for (Map.Entry<String, Object> value : values.entrySet()) {
      String name = value.getKey();
      NodeInfo input = inputs.getOrDefault(name + "_utf8", inputs.get(name));
      if (input != null) {
        OnnxJavaType type = ((TensorInfo) input.getInfo()).type;
        tensors.put(input.getName(), tensor(name, type, value.getValue()));
      }
    }
    return this;
  }

  /** Adds an empty tensor, which means "not given", for each of the inputs that has no tensor. */
  Inputs fillEmpty(Map<String, NodeInfo> inputs) throws OrtException {
    for (NodeInfo input : inputs.values()) {
      if (!tensors.containsKey(input.getName())) {
        tensors.put(input.getName(), empty((TensorInfo) input.getInfo()));
      }
    }
    return this;
  }

  @Override
  public void close() {
    OnnxValue.close(tensors);
    tensors.clear();
  }

  /** Returns the total bytes of each row's texts. It also checks them, before any batch is run. */
  static long[] rowLengths(Map<String, String[]> texts) {
    long[] lengths = new long[texts.values().iterator().next().length];
    texts.forEach(
        (name, column) -> {
          if (column.length != lengths.length) {
            String names = texts.keySet().stream().collect(joining(" and "));
            String problem = names + " must have the same number of rows";
            throw new InputException(problem + ": repeat the one that is short");
          }
          for (int row = 0; row < column.length; row++) {
            lengths[row] += check(name, column[row]).length;
          }
        });
    return lengths;
  }

  private OnnxTensor empty(TensorInfo input) throws OrtException {
    long[] shape = new long[input.getShape().length];
    return input.type == OnnxJavaType.STRING
        ? createTensor(env, new String[0], shape)
        : createTensor(env, ByteBuffer.allocateDirect(0), shape, input.type);
  }

  private OnnxTensor tensor(String name, OnnxJavaType type, Object value) throws OrtException {
    if (type == OnnxJavaType.INT64) {
      long[] integers = (long[]) value;
      return createTensor(env, LongBuffer.wrap(integers), new long[] {integers.length});
    }
    if (type == OnnxJavaType.INT32) {
      int[] integers = (int[]) value;
      return createTensor(env, IntBuffer.wrap(integers), new long[] {integers.length});
    }
    if (value instanceof FloatBuffer) {
      FloatBuffer samples = ((FloatBuffer) value).duplicate(); // Other threads may read it too.
      return createTensor(env, samples, new long[] {samples.remaining()});
    }
    if (type == OnnxJavaType.FLOAT) {
      float[] floats = (float[]) value;
      return createTensor(env, FloatBuffer.wrap(floats), new long[] {floats.length});
    }
    String[] texts = (String[]) value;
    byte[][] rows = new byte[texts.length][];
    for (int row = 0; row < rows.length; row++) {
      rows[row] = check(name, texts[row]);
    }
    return type == OnnxJavaType.STRING ? strings(name, texts) : utf8(name, rows);
  }

  /** Returns the text's UTF-8, or throws if it has none. */
  static byte[] check(String name, String text) {
    if (text == null) {
      throw new InputException(name + " must not be null: leave it out, or give the empty string");
    }
    // Encoding turns a lone surrogate into a question mark, so that the text does not come back.
    byte[] bytes = text.getBytes(UTF_8);
    if (!new String(bytes, UTF_8).equals(text)) {
      throw new InputException(name + " must be valid UTF-8: it has a lone surrogate");
    }
    return bytes;
  }

  /** JNI fills string tensors with modified UTF-8, which differs at NUL and above U+FFFF. */
  private OnnxTensor strings(String name, String[] texts) throws OrtException {
    for (String text : texts) {
      if (text.chars().anyMatch(unit -> unit == 0 || Character.isSurrogate((char) unit))) {
        String problem = " has NUL or a character above U+FFFF, which Java's string tensors garble";
        throw new InputException(name + problem + ": bake with --io both");
      }
    }
    return createTensor(env, texts, new long[] {texts.length});
  }

  private OnnxTensor utf8(String name, byte[][] rows) throws OrtException {
    int width = 0;
    for (byte[] row : rows) {
      width = Math.max(width, row.length);
    }
    if ((long) rows.length * width > MAX_BYTES) {
      throw new InputException(name + " takes over 1 GiB with padding: give fewer or shorter rows");
    }
    byte[] padded = new byte[rows.length * width];
    Arrays.fill(padded, Outputs.PADDING);
    for (int row = 0; row < rows.length; row++) {
      System.arraycopy(rows[row], 0, padded, row * width, rows[row].length);
    }
    long[] shape = {rows.length, width};
    return createTensor(env, ByteBuffer.wrap(padded), shape, OnnxJavaType.UINT8);
  }
}
