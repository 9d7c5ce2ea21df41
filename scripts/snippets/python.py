"""The call in Python, as a script."""

from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.builders.tasks.task import Task
from onnxbake.scripts.snippets.example import shown_output

if TYPE_CHECKING:
    import onnx_ir as ir


def call(path: Path, graph: "ir.Graph", task: Task) -> str:
    feeds = {value.name: _not_given(value) for value in graph.inputs}
    texts = task.text_inputs
    for name in texts:
        if name in feeds:
            feeds[name] = f"np.array([{name}], dtype=object)"
        else:
            feeds[f"{name}_utf8"] = f"np.frombuffer({name}.encode(), np.uint8)[None]"
    output, dtype, rank = shown_output(graph, task, prefers_bytes=False)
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
        f"print({_first_result(dtype, rank)})",
    ]
    return "\n".join(lines)


def _first_result(dtype: str, rank: int) -> str:
    """Returns the Python expression for the first result in the output tensor."""
    if dtype == "STRING":
        return f"output{[0] * rank}"
    if dtype == "UINT8":
        return rf'output{[0] * (rank - 1)}.tobytes().rstrip(b"\xff").decode()'
    return "output[0].tolist()"


def _not_given(value: "ir.Value") -> str:
    """Returns the Python expression for an empty tensor, which makes the graph use its default."""
    assert value.dtype is not None and value.shape is not None
    dtype = value.dtype.numpy().name
    return f"np.array([], np.{dtype})" if len(value.shape) == 1 else f"np.empty((0, 0), np.{dtype})"
