"""The call in Python, as a script."""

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

_LOOP = """\
# {state_note}
types = {{{types}}}
state = [item for item in session.get_inputs() if item.name.startswith("state.")]
inputs |= {{item.name: np.empty([0] * len(item.shape), types[item.type]) for item in state}}

names = [item.name for item in session.get_outputs()]
feeds = inputs | prompt
while True:
    outputs = dict(zip(names, session.run(names, feeds)))
    output = outputs["{output}"]
    print({shown}, end="", flush=True)
    # {paused_note}
    if outputs["finish_reason"][0, 0] != 3:
        break
    feeds = inputs | {{item.name: outputs["next_" + item.name] for item in state}}
print()"""


def call(path: Path, graph: "ir.Graph", task: Task) -> str:
    example = Example.of(graph, task)
    feeds = {str(value.name): _not_given(value) for value in example.inputs}
    declarations, prompt = _prompt(example)
    outputs = shown_outputs(graph, task, prefers_bytes=False)
    output, dtype, rank = outputs[0]
    shown = _first_result(dtype, rank)
    lines = [
        "import os",
        "",
        f"# {TELEMETRY_NOTE}",
        'os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")',
        "",
        "import numpy as np",
        "import onnxruntime",
        "",
        f"path = {str(path.resolve())!r}",
        'session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])',
        *declarations,
    ]
    if not example.streams:
        lines += _dict("inputs", feeds | prompt)
        one = [f'(output,) = session.run(["{output}"], inputs)', f"print({shown})"]
        return "\n".join(lines + (_side_by_side(outputs) if len(outputs) > 1 else one))
    feeds["chunk_tokens"] = f"np.array([{CHUNK_TOKENS}], np.int64)"
    types = [f'"tensor({it.name.lower()})": np.{it.numpy().name}' for it in example.state_types]
    notes = {"state_note": STATE_NOTE, "paused_note": PAUSED_NOTE}
    loop = _LOOP.format(types=", ".join(types), output=output, shown=shown, **notes)
    return "\n".join([*lines, *_dict("prompt", prompt), *_dict("inputs", feeds), loop])


def _prompt(example: Example) -> tuple[list[str], dict[str, str]]:
    """Returns the lines that declare the texts, and the expression of each tensor they go in."""
    lines, feeds = [], {}
    if not example.roles:
        for name, (text,) in example.texts.items():
            lines.append(f'{name} = "{text}"')
            if example.takes(name):
                feeds[name] = f"np.array([{name}], dtype=object)"
            else:
                feeds[f"{name}_utf8"] = f"np.frombuffer({name}.encode(), np.uint8)[None]"
        return lines, feeds
    lines += f"# {ROLES_NOTE}", f"text = {json.dumps(example.texts['text'])}"
    if example.takes("text"):
        feeds["text"] = "np.array(text, dtype=object)"
    else:
        lines.append("width = max(len(row.encode()) for row in text)")
        rows = r'[list(row.encode().ljust(width, b"\xff")) for row in text]'
        feeds["text_utf8"] = f"np.array({rows}, np.uint8)"
    return lines, feeds | {"role": f"np.array({example.roles}, np.int64)"}


def _dict(variable: str, feeds: dict[str, str]) -> list[str]:
    return [f"{variable} = {{", *(f'    "{name}": {feed},' for name, feed in feeds.items()), "}"]


def _first_result(dtype: str, rank: int) -> str:
    """Returns the Python expression for the first result in the output tensor."""
    if dtype == "STRING":
        return f"output{[0] * rank}"
    if dtype == "UINT8":
        return rf'output{[0] * (rank - 1)}.tobytes().rstrip(b"\xff").decode()'
    return "output[0].tolist()"


def _side_by_side(outputs: list[Shown]) -> list[str]:
    """Returns the lines that run the bundle, and print each row of these text outputs."""
    names = [output.name for output in outputs]
    decoding = r'.tobytes().rstrip(b"\xff").decode()' if outputs[0].dtype == "UINT8" else ""
    return [
        f"for {', '.join(names)} in zip(*session.run({json.dumps(names)}, inputs)):",
        rf"""    print({", ".join(name + decoding for name in names)}, sep="\t")""",
    ]


def _not_given(value: "ir.Value") -> str:
    """Returns the Python expression for an empty tensor, which makes the graph use its default."""
    assert value.dtype is not None and value.shape is not None
    dtype = value.dtype.numpy().type.__name__
    return f"np.array([], np.{dtype})" if len(value.shape) == 1 else f"np.empty((0, 0), np.{dtype})"
