package onnxbake;

import static java.nio.charset.StandardCharsets.UTF_8;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.OrtUtil;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.IntPredicate;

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
    return (String[]) given.get(name);
  }

  /** Whether the bundle has this output, or its {@code _utf8} twin. */
  boolean has(String name) {
    return result.get(name).isPresent() || result.get(name + "_utf8").isPresent();
  }

  long[] longs(String name) {
    return isEmpty(name) ? new long[0] : tensor(name).getLongBuffer().array();
  }

  float[] floats(String name) {
    return isEmpty(name) ? new float[0] : tensor(name).getFloatBuffer().array();
  }

  /** Returns the array of a tensor of either floats or longs. */
  Object numbers(String name) {
    return tensor(name).getInfo().type == OnnxJavaType.FLOAT ? floats(name) : longs(name);
  }

  byte[] bytes(String name) {
    return isEmpty(name) ? new byte[0] : tensor(name).getByteBuffer().array();
  }

  /** Returns each row of a matrix of floats. */
  List<float[]> vectors(String name) {
    float[] flat = floats(name);
    return rows(name, at -> false, (start, end) -> Arrays.copyOfRange(flat, start, end));
  }

  /** Returns each row of token ids, up to its first negative value, which is padding. */
  List<long[]> ids(String name) {
    long[] flat = longs(name);
    return rows(name, at -> flat[at] < 0, (start, end) -> Arrays.copyOfRange(flat, start, end));
  }

  /** Returns each text, from the tensor's {@code _utf8} twin if the bundle has that. */
  List<String> texts(String name) {
    return result.get(name + "_utf8").isPresent() ? utf8(name + "_utf8") : strings(name);
  }

  private List<String> utf8(String name) {
    byte[] flat = bytes(name);
    return rows(
        name,
        at -> flat[at] == PADDING,
        (start, end) -> new String(flat, start, end - start, UTF_8));
  }

  private List<String> strings(String name) {
    try {
      return Arrays.asList(
          isEmpty(name) ? new String[0] : OrtUtil.flattenString(tensor(name).getValue()));
    } catch (OrtException error) {
      throw Failures.ofRun(error);
    }
  }

  /** Gives {@code row} the range of each row in the flat tensor, up to the row's first padding. */
  private <T> List<T> rows(
      String name, IntPredicate isPadding, BiFunction<Integer, Integer, T> row) {
    long[] shape = tensor(name).getInfo().getShape();
    int width = (int) shape[shape.length - 1];
    long count = Arrays.stream(shape, 0, shape.length - 1).reduce(1, (a, b) -> a * b);
    List<T> rows = new ArrayList<>();
    for (int start = 0; rows.size() < count; start += width) {
      int end = start;
      while (end < start + width && !isPadding.test(end)) {
        end++;
      }
      rows.add(row.apply(start, end));
    }
    return rows;
  }

  private boolean isEmpty(String name) {
    return tensor(name).getInfo().getNumElements() == 0;
  }

  private OnnxTensor tensor(String name) {
    return (OnnxTensor) result.get(name).get();
  }
}
