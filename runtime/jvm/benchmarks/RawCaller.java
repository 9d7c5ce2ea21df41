import static ai.onnxruntime.OnnxTensor.createTensor;
import static java.nio.charset.StandardCharsets.UTF_8;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import ai.onnxruntime.TensorInfo;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Makes one case's call with ONNX Runtime alone, as {@code benchmarks/interfaces/raw.py} does. */
final class RawCaller implements AutoCloseable {
  private static final OrtEnvironment ENV = OrtEnvironment.getEnvironment();
  private static final byte PADDING = (byte) 0xFF;
  private static final long PAUSED = 3;

  private final OrtSession session;
  private final Map<String, List<String>> texts;
  private final Map<String, OnnxTensor> constants = new HashMap<>();
  private final Set<String> outputs;
  private final List<String> state = new ArrayList<>();

  RawCaller(Interfaces.Case made) throws OrtException {
    session = open(made.bundle());
    texts = made.texts();
    outputs = new LinkedHashSet<>(made.outputs());
    for (var input : session.getInputInfo().values()) {
      Integer value = made.parameters().get(input.getName());
      constants.put(
          input.getName(),
          value == null
              ? empty((TensorInfo) input.getInfo())
              : createTensor(ENV, new long[] {value}));
      if (input.getName().startsWith("state.")) {
        state.add(input.getName());
        outputs.add("next_" + input.getName());
      }
    }
  }

  static OrtSession open(String path) throws OrtException {
    try (var options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(1);
      options.setMemoryPatternOptimization(false);
      return ENV.createSession(path, options);
    }
  }

  /** Returns each output: a list of strings for a text, and else its buffer. */
  List<Object> call() throws OrtException {
    try (var result = runOnTexts()) {
      List<Object> values = new ArrayList<>();
      for (var output : result) {
        var tensor = (OnnxTensor) output.getValue();
        boolean isText = tensor.getInfo().type == OnnxJavaType.UINT8;
        values.add(isText ? decoded(tensor) : tensor.getByteBuffer());
      }
      return values;
    }
  }

  List<String> stream() throws OrtException {
    List<String> pieces = new ArrayList<>();
    for (var next = runOnTexts(); ; ) {
      try (var result = next) {
        pieces.addAll(decoded((OnnxTensor) result.get(0)));
        if (((OnnxTensor) result.get(1)).getLongBuffer().get() != PAUSED) {
          return pieces;
        }
        Map<String, OnnxTensor> feeds = new HashMap<>(constants);
        state.forEach(name -> feeds.put(name, (OnnxTensor) result.get("next_" + name).get()));
        next = session.run(feeds, outputs);
      }
    }
  }

  @Override
  public void close() throws OrtException {
    OnnxValue.close(constants);
    session.close();
  }

  private OrtSession.Result runOnTexts() throws OrtException {
    Map<String, OnnxTensor> given = new HashMap<>();
    for (var column : texts.entrySet()) {
      given.put(column.getKey() + "_utf8", encoded(column.getValue()));
    }
    Map<String, OnnxTensor> feeds = new HashMap<>(constants);
    feeds.putAll(given);
    try {
      return session.run(feeds, outputs);
    } finally {
      OnnxValue.close(given);
    }
  }

  private static OnnxTensor empty(TensorInfo input) throws OrtException {
    long[] shape = new long[input.getShape().length];
    return input.type == OnnxJavaType.STRING
        ? createTensor(ENV, new String[0], shape)
        : createTensor(ENV, ByteBuffer.allocateDirect(0), shape, input.type);
  }

  private static OnnxTensor encoded(List<String> texts) throws OrtException {
    byte[][] rows = new byte[texts.size()][];
    int width = 0;
    for (int row = 0; row < rows.length; row++) {
      rows[row] = texts.get(row).getBytes(UTF_8);
      width = Math.max(width, rows[row].length);
    }
    byte[] padded = new byte[rows.length * width];
    Arrays.fill(padded, PADDING);
    var buffer = ByteBuffer.wrap(padded);
    for (int row = 0; row < rows.length; row++) {
      buffer.put(row * width, rows[row]);
    }
    return createTensor(ENV, buffer, new long[] {rows.length, width}, OnnxJavaType.UINT8);
  }

  private static List<String> decoded(OnnxTensor tensor) {
    List<String> texts = new ArrayList<>();
    long[] shape = tensor.getInfo().getShape();
    int width = (int) shape[shape.length - 1];
    for (var bytes = tensor.getByteBuffer(); bytes.hasRemaining(); ) {
      byte[] row = new byte[width];
      bytes.get(row);
      int length = width;
      while (length > 0 && row[length - 1] == PADDING) length--;
      texts.add(new String(row, 0, length, UTF_8));
    }
    return texts;
  }
}
