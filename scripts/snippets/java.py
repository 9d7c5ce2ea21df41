"""The call in Java, as a program of one file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.builders.tasks.task import Task
from onnxbake.scripts.snippets.example import shown_output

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
_NOT_GIVEN = {
    "STRING": "createTensor(env, new String[0], new long[] {0})",
    "INT64": "createTensor(env, LongBuffer.allocate(0), new long[] {0})",
    "FLOAT": "createTensor(env, FloatBuffer.allocate(0), new long[] {0})",
    "UINT8": "utf8(env, new byte[0], 0, 0)",
}


def call(path: Path, graph: "ir.Graph", task: Task) -> str:
    feeds = {value.name: _NOT_GIVEN[str(value.dtype)] for value in graph.inputs}
    lines = []
    for name, text in task.text_inputs.items():
        if f"{name}_utf8" in feeds:
            lines.append(f'byte[] {name} = "{text}".getBytes(UTF_8);')
            feeds[f"{name}_utf8"] = f"utf8(env, {name}, 1, {name}.length)"
        else:
            lines.append(f'String {name} = "{text}";')
            feeds[name] = f"createTensor(env, new String[] {{{name}}})"
    lines += [f'inputs.put("{name}", {feed});' for name, feed in feeds.items()]
    # Bytes are preferred, because Java's string tensors garble emoji.
    output, dtype, rank = shown_output(graph, task, prefers_bytes=True)
    return _PROGRAM.format(
        path=json.dumps(str(path.resolve())),
        feeding="\n      ".join(lines),
        output=output,
        shown=_first_result(dtype, rank),
    )


def _first_result(dtype: str, rank: int) -> str:
    """Returns the Java expression for the first result in the output tensor."""
    if dtype == "STRING":
        return f"((String{'[]' * rank}) output.getValue()){'[0]' * rank}"
    if dtype == "UINT8":
        return "firstText(output)"
    return f"Arrays.toString(output.get{'Float' if dtype == 'FLOAT' else 'Long'}Buffer().array())"
