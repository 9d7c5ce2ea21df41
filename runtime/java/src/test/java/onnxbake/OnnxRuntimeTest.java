package onnxbake;

import static ai.onnxruntime.OnnxTensor.createTensor;
import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** The faults of the stock jar that the wrapper avoids, and that docs/java.md reports. */
class OnnxRuntimeTest {
  private final OrtEnvironment env = OrtEnvironment.getEnvironment();

  @Test
  void anEmptyArrayMakesNoTensor() {
    assertFails(OrtException.class, "zero dimension", () -> createTensor(env, new long[0]));
  }

  @Test
  void emojiAndNulDoNotArriveInStringTensors() throws OrtException {
    try (var session = env.createSession(Fixtures.shared("tokens.onnx").toString())) {
      for (String text : List.of("a😀b", "a\0b")) {
        try (var input = createTensor(env, new String[] {text})) {
          assertFails(OrtException.class, "UTF-8", () -> session.run(Map.of("text", input)));
        }
      }
    }
  }

  @Test
  void emojiAndNulDoNotLeaveInStringTensors() throws Exception {
    Case awkward = Case.named("qwen2: awkward output");
    var values = new HashMap<>(awkward.generateOptions().arguments.parameters);
    values.put("text_utf8", new String[] {"a"});
    try (var session = env.createSession(Fixtures.shared(awkward.bundle()).toString());
        var inputs =
            new Inputs().fill(session.getInputInfo(), values).fillEmpty(session.getInputInfo());
        var outputs = session.run(inputs.tensors, Set.of("output", "output_utf8"))) {
      List<String> right = new Outputs(outputs, Map.of()).texts("output");
      String[] strings = ((String[][]) outputs.get("output").orElseThrow().getValue())[0];
      for (int row = 0; row < strings.length; row++) {
        String text = right.get(row);
        if (text.contains("😀") || text.contains("\0")) {
          assertNotEquals(text, strings[row]);
        } else {
          assertEquals(text, strings[row]);
        }
      }
    }
  }
}
