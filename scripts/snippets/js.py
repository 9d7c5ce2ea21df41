"""The call in JavaScript, as an ES module for Node."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.builders.tasks.task import Task
from onnxbake.scripts.snippets.example import shown_output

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
    "INT64": 'new ort.Tensor("int64", [])',
    "FLOAT": 'new ort.Tensor("float32", [])',
    "UINT8": 'new ort.Tensor("uint8", [], [0, 0])',
}


def call(path: Path, graph: "ir.Graph", task: Task) -> str:
    feeds = {value.name: _NOT_GIVEN[str(value.dtype)] for value in graph.inputs}
    texts = []
    for name, text in task.text_inputs.items():
        if f"{name}_utf8" in feeds:
            texts.append(f'const {name} = new TextEncoder().encode("{text}");')
            feeds[f"{name}_utf8"] = f'new ort.Tensor("uint8", {name}, [1, {name}.length])'
        else:
            texts.append(f'const {name} = "{text}";')
            feeds[name] = f'new ort.Tensor("string", [{name}])'
    # Bytes are preferred, because JavaScript's string tensors end at NUL.
    output, dtype, _ = shown_output(graph, task, prefers_bytes=True)
    lines = [
        "// npm install onnxruntime-node && node call.mjs",
        'import * as ort from "onnxruntime-node";',
        "",
        f"const session = await ort.InferenceSession.create({json.dumps(str(path.resolve()))});",
        *texts,
        "const inputs = {",
        *(f"  {name}: {feed}," for name, feed in feeds.items()),
        "};",
        f'const {{ {output}: output }} = await session.run(inputs, ["{output}"]);',
        *([_TAKE_FIRST_ROW] if output.endswith("_utf8") else []),
        f"console.log({_SHOW_BY_TYPE.get(dtype, _SHOW_NUMBERS)});",
    ]
    return "\n".join(lines)
