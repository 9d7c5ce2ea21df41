"""The call in Java, as a program of one file."""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.builders.tasks.task import Task
from onnxbake.scripts.snippets.example import (
    CHUNK_TOKENS,
    PAUSED_NOTE,
    ROLES_NOTE,
    STATE_NOTE,
    Example,
    Shown,
    shown_outputs,
)

if TYPE_CHECKING:
    import onnx_ir as ir

_PROGRAM = """\
// ORT_DISABLE_TELEMETRY=1 java -cp onnxruntime.jar Call.java
import static ai.onnxruntime.OnnxTensor.createTensor;
import static java.nio.charset.StandardCharsets.UTF_8;

import ai.onnxruntime.*;
import java.nio.*;
import java.util.*;

public class Call {{
  public static void main(String[] args) throws OrtException {{
    var env = OrtEnvironment.getEnvironment();
    env.setTelemetry(false); // Only the variable above also stops what is sent at the start.
    var inputs = new HashMap<String, OnnxTensor>();{more_maps}
    try (var session = env.createSession({path})) {{
{body}
    }} finally {{
      OnnxValue.close(inputs);{more_closing}
    }}
  }}

  static String textAt(OnnxTensor output, int row) {{
    var bytes = output.getByteBuffer();
    long[] shape = output.getInfo().getShape();
    int width = (int) shape[shape.length - 1], start = row * width, end = start;
    while (end < start + width && bytes.get(end) != (byte) 0xFF) end++;
    return UTF_8.decode(bytes.limit(end).position(start)).toString();
  }}

  static OnnxTensor utf8(OrtEnvironment env, byte[] bytes, long... shape) throws OrtException {{
    return createTensor(env, ByteBuffer.wrap(bytes), shape, OnnxJavaType.UINT8);
  }}
}}"""
_ONE_CALL = """\
try (var outputs = session.run(inputs, Set.of("{output}"))) {{
  var output = (OnnxTensor) outputs.get(0);
  System.out.println({shown});
}}"""
_SIDE_BY_SIDE = """\
try (var outputs = session.run(inputs)) {{
{declarations}
  for (int row = 0; row < {first}.getInfo().getShape()[0]; row++) {{
    System.out.println({shown});
  }}
}}"""
_LOOP = """\
// {state_note}
var state = new ArrayList<>(session.getInputInfo().values());
state.removeIf(input -> !input.getName().startsWith("state."));
for (var input : state) {{
  var info = (TensorInfo) input.getInfo();
  var shape = new long[info.getShape().length];
  var empty = createTensor(env, ByteBuffer.allocateDirect(0), shape, info.type);
  inputs.put(input.getName(), empty);
}}

var feeds = new HashMap<>(inputs);
feeds.putAll(prompt);
var next = session.run(feeds);
while (true) {{
  // The outputs own the state, so they are closed only after the next call has used it.
  try (var outputs = next) {{
    var output = (OnnxTensor) outputs.get("{output}").get();
    System.out.print({shown});
    System.out.flush();
    // {paused_note}
    if (((OnnxTensor) outputs.get("finish_reason").get()).getLongBuffer().get() != 3) break;
    feeds.putAll(inputs);
    for (var input : state) {{
      feeds.put(input.getName(), (OnnxTensor) outputs.get("next_" + input.getName()).get());
    }}
    next = session.run(feeds);
  }}
}}
System.out.println();"""
_PAD_ROWS = """\
var rows = Arrays.stream(text).map(row -> row.getBytes(UTF_8)).toArray(byte[][]::new);
int width = Arrays.stream(rows).mapToInt(row -> row.length).max().getAsInt();
byte[] padded = new byte[rows.length * width];
Arrays.fill(padded, (byte) 0xFF);
for (int n = 0; n < rows.length; n++) {
  System.arraycopy(rows[n], 0, padded, n * width, rows[n].length);
}"""
_NOT_GIVEN = {
    "STRING": "createTensor(env, new String[0], new long[] {0})",
    "INT32": "createTensor(env, IntBuffer.allocate(0), new long[] {0})",
    "INT64": "createTensor(env, LongBuffer.allocate(0), new long[] {0})",
    "FLOAT": "createTensor(env, FloatBuffer.allocate(0), new long[] {0})",
    "UINT8": "utf8(env, new byte[0], 0, 0)",
}


def call(path: Path, graph: "ir.Graph", task: Task) -> str:
    example = Example.of(graph, task)
    feeds = {str(value.name): _NOT_GIVEN[str(value.dtype)] for value in example.inputs}
    lines, prompt = _prompt(example)
    # Bytes are preferred, because Java's string tensors garble emoji.
    outputs = shown_outputs(graph, task, prefers_bytes=True)
    output, dtype, rank = outputs[0]
    showing = {"output": output, "shown": _first_result(dtype, rank)}
    if example.streams:
        feeds["chunk_tokens"] = _integers([CHUNK_TOKENS])
        loop = _LOOP.format(state_note=STATE_NOTE, paused_note=PAUSED_NOTE, **showing)
        lines += *_putting("prompt", prompt), *_putting("inputs", feeds), loop
    else:
        running = _side_by_side(outputs) if len(outputs) > 1 else _ONE_CALL.format(**showing)
        lines += *_putting("inputs", feeds | prompt), running
    return _PROGRAM.format(
        path=json.dumps(str(path.resolve())),
        more_maps="\n    var prompt = new HashMap<String, OnnxTensor>();" * example.streams,
        body=textwrap.indent("\n".join(lines), " " * 6),
        more_closing="\n      OnnxValue.close(prompt);" * example.streams,
    )


def _prompt(example: Example) -> tuple[list[str], dict[str, str]]:
    """Returns the lines that declare the texts, and the expression of each tensor they go in."""
    lines, feeds = [], {}
    if not example.roles:
        for name, (text,) in example.texts.items():
            if example.takes(f"{name}_utf8"):
                lines.append(f'byte[] {name} = "{text}".getBytes(UTF_8);')
                feeds[f"{name}_utf8"] = f"utf8(env, {name}, 1, {name}.length)"
            else:
                lines.append(f'String {name} = "{text}";')
                feeds[name] = f"createTensor(env, new String[] {{{name}}})"
        return lines, feeds
    lines += f"// {ROLES_NOTE}", f"String[] text = {_array(example.texts['text'])};"
    if example.takes("text_utf8"):
        lines.append(_PAD_ROWS)
        feeds["text_utf8"] = "utf8(env, padded, rows.length, width)"
    else:
        feeds["text"] = "createTensor(env, text)"
    return lines, feeds | {"role": _integers(example.roles)}


def _side_by_side(outputs: list[Shown]) -> str:
    """Returns the code that runs the bundle, and prints each row of these text outputs."""
    names = {output.name.removesuffix("_utf8"): output.name for output in outputs}
    lines = [
        f'  var {it} = (OnnxTensor) outputs.get("{name}").get();' for it, name in names.items()
    ]
    text_at = (
        "textAt({}, row)" if outputs[0].dtype == "UINT8" else "((String[]) {}.getValue())[row]"
    )
    shown = r' + "\t" + '.join(map(text_at.format, names))
    return _SIDE_BY_SIDE.format(declarations="\n".join(lines), first=next(iter(names)), shown=shown)


def _array(values: list[int] | list[str]) -> str:
    return f"{{{', '.join(map(json.dumps, values))}}}"


def _integers(values: list[int]) -> str:
    return f"createTensor(env, new long[] {_array(values)})"


def _putting(variable: str, feeds: dict[str, str]) -> list[str]:
    return [f'{variable}.put("{name}", {feed});' for name, feed in feeds.items()]


def _first_result(dtype: str, rank: int) -> str:
    """Returns the Java expression for the first result in the output tensor."""
    if dtype == "STRING":
        return f"((String{'[]' * rank}) output.getValue()){'[0]' * rank}"
    if dtype == "UINT8":
        return "textAt(output, 0)"
    return f"Arrays.toString(output.get{'Float' if dtype == 'FLOAT' else 'Long'}Buffer().array())"
