import static java.nio.charset.StandardCharsets.UTF_8;

import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.translate.NoopTranslator;
import java.nio.ByteBuffer;
import java.nio.file.Path;

/** Generates through DJL's ONNX Runtime engine: {@code Djl BUNDLE TEXT}. */
public class Djl {
  public static void main(String[] args) throws Exception {
    try (var model = Model.newInstance("bundle", "OnnxRuntime")) {
      model.load(Path.of(args[0]));
      try (var predictor = model.newPredictor(new NoopTranslator());
          var arrays = model.getNDManager().newSubManager()) {
        var inputs = new NDList();
        for (String name : model.describeInput().keys()) {
          NDArray input = input(arrays, name, args[1].getBytes(UTF_8));
          input.setName(name);
          inputs.add(input);
        }
        byte[] output = predictor.predict(inputs).get("output_utf8").toByteArray();
        System.out.println(new String(output, UTF_8));
      }
    }
  }

  /** An empty array leaves its parameter at the baked default. */
  static NDArray input(NDManager arrays, String name, byte[] text) {
    return switch (name) {
      case "text_utf8" ->
          arrays.create(ByteBuffer.wrap(text), new Shape(1, text.length), DataType.UINT8);
      case "num_beams" -> arrays.create(new long[] {4});
      case "text" -> arrays.create(new String[0]);
      case "stop" -> arrays.create(new Shape(0, 0), DataType.UINT8);
      case "temperature", "top_p", "min_p", "repetition_penalty", "length_penalty" ->
          arrays.create(new float[0]);
      default -> arrays.create(new long[0]);
    };
  }
}
