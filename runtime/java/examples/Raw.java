import static ai.onnxruntime.OnnxTensor.createTensor;
import static java.nio.charset.StandardCharsets.UTF_8;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.TensorInfo;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.util.HashMap;
import java.util.Set;

/** Generates with ONNX Runtime alone: {@code Raw BUNDLE TEXT}. */
public class Raw {
  static final OrtEnvironment ENV = OrtEnvironment.getEnvironment();

  public static void main(String[] args) throws OrtException {
    byte[] text = args[1].getBytes(UTF_8);
    var inputs = new HashMap<String, OnnxTensor>();
    try (var session = ENV.createSession(args[0])) {
      inputs.put("text_utf8", bytes(text, 1, text.length));
      inputs.put("num_beams", createTensor(ENV, new long[] {4}));
      for (var input : session.getInputInfo().values()) {
        if (!inputs.containsKey(input.getName())) {
          inputs.put(input.getName(), notGiven(((TensorInfo) input.getInfo()).type));
        }
      }
      try (var outputs = session.run(inputs, Set.of("output_utf8"))) {
        System.out.println(UTF_8.decode(((OnnxTensor) outputs.get(0)).getByteBuffer()));
      }
    } finally {
      OnnxValue.close(inputs);
    }
  }

  /** An empty tensor leaves its parameter at the baked default. It needs an explicit shape. */
  static OnnxTensor notGiven(OnnxJavaType type) throws OrtException {
    return switch (type) {
      case INT64 -> createTensor(ENV, LongBuffer.allocate(0), new long[] {0});
      case FLOAT -> createTensor(ENV, FloatBuffer.allocate(0), new long[] {0});
      case STRING -> createTensor(ENV, new String[0], new long[] {0});
      default -> bytes(new byte[0], 0, 0);
    };
  }

  static OnnxTensor bytes(byte[] bytes, long... shape) throws OrtException {
    return createTensor(ENV, ByteBuffer.wrap(bytes), shape, OnnxJavaType.UINT8);
  }
}
