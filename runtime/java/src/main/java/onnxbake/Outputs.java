package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtUtil;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Copies the output tensors of one batch to the heap. Leading axes come out flattened. */
final class Outputs {
  static final byte PADDING = (byte) 0xFF;

  private final OrtSession.Result result;
  private final Map<String, Object> given;

  /** {@code given} has the values of the batch's inputs. */
  Outputs(OrtSession.Result result, Map<String, Object> given) {
    this.result = result;
    this.given = given;
  }

  /** Returns the rows of a text input, to which the graph's offsets refer. */
  String[] sources(String name) {
    return (String[]) given.getOrDefault(name + "_utf8", given.get(name));
  }

  long[] longs(String name) {
    return isEmpty(name) ? new long[0] : tensor(name).getLongBuffer().array();
  }

  float[] floats(String name) {
    return isEmpty(name) ? new float[0] : tensor(name).getFloatBuffer().array();
  }

  byte[] bytes(String name) {
    return isEmpty(name) ? new byte[0] : tensor(name).getByteBuffer().array();
  }

  /** Returns each row of a matrix of floats. */
  List<float[]> vectors(String name) {
    float[] flat = floats(name);
    List<float[]> rows = new ArrayList<>();
    for (int row = 0, count = rows(name), width = width(name); row < count; row++) {
      rows.add(Arrays.copyOfRange(flat, row * width, (row + 1) * width));
    }
    return rows;
  }

  /** Returns each row of token ids, up to its first negative value, which is padding. */
  List<long[]> ids(String name) {
    long[] flat = longs(name);
    List<long[]> rows = new ArrayList<>();
    for (int row = 0, count = rows(name), width = width(name); row < count; row++) {
      int start = row * width;
      int end = start;
      while (end < start + width && flat[end] >= 0) {
        end++;
      }
      rows.add(Arrays.copyOfRange(flat, start, end));
    }
    return rows;
  }

  /** Returns each text, from the tensor's {@code _utf8} twin if the bundle has that. */
  List<String> texts(String name) {
    return result.get(name + "_utf8").isPresent() ? utf8(name + "_utf8") : strings(name);
  }

  private List<String> utf8(String name) {
    byte[] flat = bytes(name);
    List<String> texts = new ArrayList<>();
    for (int row = 0, count = rows(name), width = width(name); row < count; row++) {
      int length = width;
      while (length > 0 && flat[row * width + length - 1] == PADDING) {
        length--;
      }
      texts.add(new String(flat, row * width, length, UTF_8));
    }
    return texts;
  }

  private List<String> strings(String name) {
    try {
      return Arrays.asList(
          isEmpty(name) ? new String[0] : OrtUtil.flattenString(tensor(name).getValue()));
    } catch (OrtException error) {
      throw Failures.ofRun(error);
    }
  }

  private int rows(String name) {
    long[] shape = tensor(name).getInfo().getShape();
    int rows = 1;
    for (int axis = 0; axis < shape.length - 1; axis++) {
      rows *= (int) shape[axis];
    }
    return rows;
  }

  private int width(String name) {
    long[] shape = tensor(name).getInfo().getShape();
    return (int) shape[shape.length - 1];
  }

  private boolean isEmpty(String name) {
    return tensor(name).getInfo().getNumElements() == 0;
  }

  private OnnxTensor tensor(String name) {
    return (OnnxTensor) result.get(name).get();
  }
}
