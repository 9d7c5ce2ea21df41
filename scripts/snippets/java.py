"""The call in Java, as a program of one file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.scripts.snippets.texts import example_texts

if TYPE_CHECKING:
    import onnx_ir as ir

_PROGRAM = """\
// java -cp onnxruntime.jar Call.java
import static ai.onnxruntime.OnnxTensor.createTensor;
import static java.nio.charset.StandardCharsets.UTF_8;

import ai.onnxruntime.*;
import java.nio.*;
import java.util.*;

public class Call {{
  public static void main(String[] args) throws OrtException {{
    var env = OrtEnvironment.getEnvironment();
    var inputs = new HashMap<String, OnnxTensor>();
    try (var session = env.createSession({path})) {{
      {feeding}
      try (var outputs = session.run(inputs, Set.of("{output}"))) {{
        var output = (OnnxTensor) outputs.get(0);
        System.out.println({shown});
      }}
    }} finally {{
      OnnxValue.close(inputs);
    }}
  }}

  static String firstText(OnnxTensor output) {{
    var bytes = output.getByteBuffer();
    long[] shape = output.getInfo().getShape();
    int end = 0;
    while (end < shape[shape.length - 1] && bytes.get(end) != (byte) 0xFF) end++;
    return UTF_8.decode(bytes.limit(end)).toString();
  }}

  static OnnxTensor utf8(OrtEnvironment env, byte[] bytes, long... shape) throws OrtException {{
    return createTensor(env, ByteBuffer.wrap(bytes), shape, OnnxJavaType.UINT8);
  }}
}}"""
_SHOWN = {
    "output_utf8": "firstText(output)",
    "answer_utf8": "firstText(output)",
    "output": "((String[][]) output.getValue())[0][0]",
    "answer": "((String[]) output.getValue())[0]",
    "input_ids": "Arrays.toString(output.getLongBuffer().array())",
}
"""Bytes come first, because Java's string tensors garble emoji."""

_NOT_GIVEN = {
    "STRING": "createTensor(env, new String[0], new long[] {0})",
    "INT64": "createTensor(env, LongBuffer.allocate(0), new long[] {0})",
    "FLOAT": "createTensor(env, FloatBuffer.allocate(0), new long[] {0})",
    "UINT8": "utf8(env, new byte[0], 0, 0)",
}


def call(path: Path, graph: "ir.Graph") -> str:
    feeds = {value.name: _NOT_GIVEN[str(value.dtype)] for value in graph.inputs}
    lines = []
    for name, text in example_texts(graph).items():
        if f"{name}_utf8" in feeds:
            lines.append(f'byte[] {name} = "{text}".getBytes(UTF_8);')
            feeds[f"{name}_utf8"] = f"utf8(env, {name}, 1, {name}.length)"
        else:
            lines.append(f'String {name} = "{text}";')
            feeds[name] = f"createTensor(env, new String[] {{{name}}})"
    lines += [f'inputs.put("{name}", {feed});' for name, feed in feeds.items()]
    output = next(name for name in _SHOWN if name in {value.name for value in graph.outputs})
    return _PROGRAM.format(
        path=json.dumps(str(path.resolve())),
        feeding="\n      ".join(lines),
        output=output,
        shown=_SHOWN[output],
    )
