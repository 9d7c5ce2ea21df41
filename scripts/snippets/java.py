"""The call in Java, as a program of one file."""

import json
from string import Template

from onnxbake.scripts.snippets.language import Language

_PROGRAM = """\
// ORT_DISABLE_TELEMETRY=1 java -cp onnxruntime.jar Call.java
import static ai.onnxruntime.OnnxTensor.createTensor;
import static java.nio.charset.StandardCharsets.UTF_8;

import ai.onnxruntime.*;
import java.nio.*;
import java.util.*;

public class Call {
  static final OrtEnvironment env = OrtEnvironment.getEnvironment();

  public static void main(String[] args) throws Exception {
    env.setTelemetry(false); // Only the variable above also stops what is sent at the start.
    var inputs = new HashMap<String, OnnxTensor>();
    try (var session = env.createSession($path)) {
      makeEmpty(inputs, session);
      // `put` returns the empty tensor that it replaces, which has to be closed.
$body
    } finally {
      OnnxValue.close(inputs);
    }
  }

  // $empty_note
  static void makeEmpty(Map<String, OnnxTensor> inputs, OrtSession session) throws OrtException {
    OnnxValue.close(inputs);
    for (var input : session.getInputInfo().values()) {
      var info = (TensorInfo) input.getInfo();
      var shape = new long[info.getShape().length];
      inputs.put(input.getName(), info.type == OnnxJavaType.STRING
          ? createTensor(env, new String[0], shape)
          : createTensor(env, ByteBuffer.allocateDirect(0), shape, info.type));
    }
  }

$functions
}"""
_ONE_CALL = """\
try (var outputs = session.run(inputs)) {
  $printing
}"""
_STREAM = """\
$parameters
var next = session.run(inputs);
makeEmpty(inputs, session);
$parameters
while (true) {
  // The outputs own the state, so they are closed only after the next call has used it.
  try (var outputs = next) {
    System.out.print(textAt((OnnxTensor) outputs.get($output).get(), 0));
    System.out.flush();
    // $paused_note
    if (((OnnxTensor) outputs.get("finish_reason").get()).getLongBuffer().get() != 3) break;
    var feeds = new HashMap<>(inputs);
    feeds.replaceAll((name, given) -> (OnnxTensor) outputs.get("next_" + name).orElse(given));
    next = session.run(feeds);
  }
}
System.out.println();"""
_PRINT_ROWS = """\
var columns = new ArrayList<OnnxTensor>();
  for (var name : List.of($names)) columns.add((OnnxTensor) outputs.get(name).get());
  for (int row = 0; row < columns.get(0).getInfo().getShape()[0]; row++) {
    var line = new StringJoiner("\\t");
    for (var column : columns) line.add(textAt(column, row));
    System.out.println(line);
  }"""

_UTF8_TENSOR = """\
  // Each row is UTF-8, padded with 0xFF. A string tensor would garble emoji.
  static OnnxTensor utf8(String... texts) throws OrtException {
    var rows = Arrays.stream(texts).map(text -> text.getBytes(UTF_8)).toArray(byte[][]::new);
    int width = Arrays.stream(rows).mapToInt(row -> row.length).max().getAsInt();
    byte[] padded = new byte[rows.length * width];
    Arrays.fill(padded, (byte) 0xFF);
    for (int n = 0; n < rows.length; n++) {
      System.arraycopy(rows[n], 0, padded, n * width, rows[n].length);
    }
    long[] shape = {rows.length, width};
    return createTensor(env, ByteBuffer.wrap(padded), shape, OnnxJavaType.UINT8);
  }"""
_FLOAT_TENSOR = """\
  static OnnxTensor floatsIn(String path) throws Exception {
    var bytes = ByteBuffer.wrap(java.nio.file.Files.readAllBytes(java.nio.file.Path.of(path)));
    var floats = bytes.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    return createTensor(env, floats, new long[] {floats.remaining()});
  }"""
_UTF8_AT = """\
  // Returns the first text of a row, which ends at its padding.
  static String textAt(OnnxTensor output, int row) {
    var bytes = output.getByteBuffer();
    long[] shape = output.getInfo().getShape();
    int start = row * (int) (bytes.limit() / shape[0]), end = start;
    while (end < start + shape[shape.length - 1] && bytes.get(end) != (byte) 0xFF) end++;
    return UTF_8.decode(bytes.limit(end).position(start)).toString();
  }"""
_STRING_AT = """\
  // Returns the first text of a row.
  static String textAt(OnnxTensor output, int row) throws OrtException {
    Object texts = ((Object[]) output.getValue())[row];
    return texts instanceof String ? (String) texts : ((String[]) texts)[0];
  }"""
_PRINT_NUMBERS = Template("""\
  static void printNumbers(OnnxTensor output) {
    System.out.println(Arrays.toString(output.get${type}Buffer().array()));
  }""")

call = Language(
    indent=" " * 6,
    escape=lambda character: json.dumps(character)[1:-1],
    program=_PROGRAM,
    one_call=_ONE_CALL,
    stream=_STREAM,
    feeds={
        "UINT8": "inputs.put($name, utf8($values)).close();",
        "STRING": "inputs.put($name, createTensor(env, new String[] {$values})).close();",
        "INT64": "inputs.put($name, createTensor(env, new long[] {$values})).close();",
        "FLOAT": "inputs.put($name, floatsIn($values)).close();",
    },
    feeders={"UINT8": _UTF8_TENSOR, "FLOAT": _FLOAT_TENSOR},
    printers={
        "UINT8": _UTF8_AT,
        "STRING": _STRING_AT,
        "FLOAT": _PRINT_NUMBERS.substitute(type="Float"),
        "INT64": _PRINT_NUMBERS.substitute(type="Long"),
    },
    print_numbers="printNumbers((OnnxTensor) outputs.get($output).get());",
    print_rows=_PRINT_ROWS,
).call
