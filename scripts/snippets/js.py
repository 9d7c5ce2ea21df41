"""The call in JavaScript, as an ES module for Node."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.builders.tasks.task import Task
from onnxbake.scripts.snippets.example import (
    CHUNK_TOKENS,
    PAUSED_NOTE,
    ROLES_NOTE,
    STATE_NOTE,
    TELEMETRY_NOTE,
    Example,
    Shown,
    shown_outputs,
)

if TYPE_CHECKING:
    import onnx_ir as ir

_DECODE_FIRST_ROW = 'new TextDecoder("utf-8", { ignoreBOM: true }).decode(first)'
_TAKE_FIRST_ROW = (
    "const first = output.data.subarray(0, output.dims.at(-1)).filter((byte) => byte !== 255);"
)
_SHOW_BY_TYPE = {"UINT8": _DECODE_FIRST_ROW, "STRING": "output.data[0]"}
_SHOW_NUMBERS = '`[${output.data.join(", ")}]`'

_NOT_GIVEN = {
    "STRING": 'new ort.Tensor("string", [])',
    "INT32": 'new ort.Tensor("int32", [])',
    "INT64": 'new ort.Tensor("int64", [])',
    "FLOAT": 'new ort.Tensor("float32", [])',
    "UINT8": 'new ort.Tensor("uint8", [], [0, 0])',
}
_PAD_ROWS = """\
const rows = text.map((row) => new TextEncoder().encode(row));
const width = Math.max(...rows.map((row) => row.length));
const padded = new Uint8Array(rows.length * width).fill(255);
rows.forEach((row, index) => padded.set(row, index * width));"""

_SIDE_BY_SIDE = """\
const names = {names};
const outputs = await session.run(inputs, names);
for (let row = 0; row < outputs[names[0]].dims[0]; row++) {{
  console.log(names.map((name) => textAt(outputs[name], row)).join("\\t"));
}}

function textAt({{ data, dims }}, row) {{
{text_at}
}}"""
_DECODE_ROW = """\
  const bytes = data.subarray(row * dims[1], (row + 1) * dims[1]).filter((byte) => byte !== 255);
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);"""

_LOOP = """\
// {state_note}
const state = session.inputMetadata.filter(({{ name }}) => name.startsWith("state."));
for (const {{ name, type, shape }} of state) {{
  inputs[name] = new ort.Tensor(type, [], shape.map(() => 0));
}}

let feeds = {{ ...inputs, ...prompt }};
for (;;) {{
  const outputs = await session.run(feeds);
  const output = outputs.{output};
  {showing}
  // {paused_note}
  if (outputs.finish_reason.data[0] !== 3n) break;
  feeds = {{ ...inputs }};
  for (const {{ name }} of state) feeds[name] = outputs[`next_${{name}}`];
}}
console.log();"""


def call(path: Path, graph: "ir.Graph", task: Task) -> str:
    example = Example.of(graph, task)
    feeds = {str(value.name): _NOT_GIVEN[str(value.dtype)] for value in example.inputs}
    declarations, prompt = _prompt(example)
    # Bytes are preferred, because JavaScript's string tensors end at NUL.
    outputs = shown_outputs(graph, task, prefers_bytes=True)
    output, dtype, _ = outputs[0]
    taking = [_TAKE_FIRST_ROW] if output.endswith("_utf8") else []
    shown = _SHOW_BY_TYPE.get(dtype, _SHOW_NUMBERS)
    lines = [
        "// npm install onnxruntime-node && node call.mjs",
        f"// {TELEMETRY_NOTE}",
        'process.env.ORT_DISABLE_TELEMETRY ??= "1";',
        'const ort = await import("onnxruntime-node");',
        "",
        f"const session = await ort.InferenceSession.create({json.dumps(str(path.resolve()))});",
        *declarations,
    ]
    if not example.streams:
        lines += _object("inputs", feeds | prompt)
        if len(outputs) > 1:
            return "\n".join([*lines, _side_by_side(outputs)])
        lines.append(f'const {{ {output}: output }} = await session.run(inputs, ["{output}"]);')
        return "\n".join([*lines, *taking, f"console.log({shown});"])
    feeds["chunk_tokens"] = _integers([CHUNK_TOKENS])
    showing = "\n  ".join([*taking, f"process.stdout.write({shown});"])
    notes = {"state_note": STATE_NOTE, "paused_note": PAUSED_NOTE}
    loop = _LOOP.format(output=output, showing=showing, **notes)
    return "\n".join([*lines, *_object("prompt", prompt), *_object("inputs", feeds), loop])


def _prompt(example: Example) -> tuple[list[str], dict[str, str]]:
    """Returns the lines that declare the texts, and the expression of each tensor they go in."""
    lines, feeds = [], {}
    if not example.roles:
        for name, (text,) in example.texts.items():
            if example.takes(f"{name}_utf8"):
                lines.append(f'const {name} = new TextEncoder().encode("{text}");')
                feeds[f"{name}_utf8"] = f'new ort.Tensor("uint8", {name}, [1, {name}.length])'
            else:
                lines.append(f'const {name} = "{text}";')
                feeds[name] = f'new ort.Tensor("string", [{name}])'
        return lines, feeds
    lines += f"// {ROLES_NOTE}", f"const text = {json.dumps(example.texts['text'])};"
    if example.takes("text_utf8"):
        lines.append(_PAD_ROWS)
        feeds["text_utf8"] = 'new ort.Tensor("uint8", padded, [rows.length, width])'
    else:
        feeds["text"] = 'new ort.Tensor("string", text)'
    return lines, feeds | {"role": _integers(example.roles)}


def _side_by_side(outputs: list[Shown]) -> str:
    """Returns the code that runs the bundle, and prints each row of these text outputs."""
    names = json.dumps([output.name for output in outputs])
    text_at = _DECODE_ROW if outputs[0].dtype == "UINT8" else "  return data[row];"
    return _SIDE_BY_SIDE.format(names=names, text_at=text_at)


def _integers(values: list[int]) -> str:
    return f'new ort.Tensor("int64", [{", ".join(f"{value}n" for value in values)}])'


def _object(variable: str, feeds: dict[str, str]) -> list[str]:
    return [f"const {variable} = {{", *(f"  {name}: {it}," for name, it in feeds.items()), "};"]
