"""The call in Python."""

from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.scripts.snippets.texts import example_texts

if TYPE_CHECKING:
    import onnx_ir as ir

_SHOWN = {
    "output": "output[0, 0]",
    "output_utf8": r'output[0, 0].tobytes().rstrip(b"\xff").decode()',
    "answer": "output[0]",
    "answer_utf8": r'output[0].tobytes().rstrip(b"\xff").decode()',
    "input_ids": "output[0].tolist()",
}


def call(path: Path, graph: "ir.Graph") -> str:
    feeds = {value.name: _not_given(value) for value in graph.inputs}
    texts = example_texts(graph)
    for name in texts:
        if name in feeds:
            feeds[name] = f"np.array([{name}], dtype=object)"
        else:
            feeds[f"{name}_utf8"] = f"np.frombuffer({name}.encode(), np.uint8)[None]"
    output = str(graph.outputs[0].name)
    lines = [
        "import numpy as np",
        "import onnxruntime",
        "",
        f"session = onnxruntime.InferenceSession({str(path.resolve())!r})",
        *(f'{name} = "{text}"' for name, text in texts.items()),
        "inputs = {",
        *(f'    "{name}": {feed},' for name, feed in feeds.items()),
        "}",
        f'(output,) = session.run(["{output}"], inputs)',
        f"print({_SHOWN[output]})",
    ]
    return "\n".join(lines)


def _not_given(value: "ir.Value") -> str:
    assert value.dtype is not None and value.shape is not None
    dtype = value.dtype.numpy().name
    return f"np.array([], np.{dtype})" if len(value.shape) == 1 else f"np.empty((0, 0), np.{dtype})"
