"""Show a bundle's signature, defaults and operators, and a call to paste."""

import argparse
import json
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from onnxbake.builders.tasks.registry import task_of
from onnxbake.bundle import Bundle
from onnxbake.errors import warn
from onnxbake.opening.data_file import files
from onnxbake.opening.session import weights_in_place
from onnxbake.scripts.required_operators import build_config, operators_of, required_operators
from onnxbake.scripts.snippets import CALLS

if TYPE_CHECKING:
    import onnx_ir as ir

_STATE_DOCS = {
    "state": "Opaque. All empty to start afresh, or else each next_state.X of the last call.",
    "next_state": "Opaque. Feed each next_state.X to the next call as state.X.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="FILE", type=Path)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--call", action="store_true", help="print only the call")
    only.add_argument(
        "--operators",
        action="store_true",
        help="print only the operators that a reduced build of ONNX Runtime needs, in its format",
    )
    parser.add_argument(
        "--language", choices=CALLS, default="python", help="of the call (default: python)"
    )


def execute(options: argparse.Namespace) -> int:
    import onnx_ir as ir  # The other commands start faster without it.

    with weights_in_place():
        bundle = Bundle(options.bundle)
    path = options.bundle
    metadata = dict(bundle.metadata)
    task = task_of(bundle)
    del bundle  # Free the session's memory before the file is read again.
    needs_extensions = metadata["tokenizer"] == "extensions"
    if needs_extensions:
        cure = "register onnxruntime-extensions in the session's options, which JavaScript cannot"
        warn(f"this bundle needs a second library: {cure}")
    if options.operators:
        print(build_config(required_operators(path, needs_extensions=needs_extensions)))
        return 0
    model = ir.load(path, format="protobuf")
    call = CALLS[options.language](path, model.graph, task)
    if options.call:
        print(call)
        return 0
    del metadata["inputs"]  # The graph's own are listed below.
    groups = {key: metadata.pop(key) for key in ("defaults", "limits", "batch", "versions")}
    size = sum(file.stat().st_size for file in files(path))
    print(f"{path}: {size / 1e6:.1f} MB, IR version {model.ir_version}")
    print(*_pairs(metadata), sep="\n")
    _section(
        "Inputs (feed all; a first dimension of 0 means the default)", _values(model.graph.inputs)
    )
    _section("Outputs", _values(model.graph.outputs))
    for title, values in groups.items():
        _section(title.capitalize(), _pairs(values))
    _section("Operators", _operators(model))
    _section("A call to paste", [call])
    return 0


def _section(title: str, lines: Iterable[str]) -> None:
    print(f"\n{title}:", *lines, sep="\n")


def _pairs(values: dict[str, object]) -> list[str]:
    return [f"  {key:<23} {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]


def _values(values: Sequence["ir.Value"]) -> Iterable[str]:
    """Describes each input or output, and the tensors of a stream's state all together."""
    state = [value for value in values if str(value.name).partition(".")[0] in _STATE_DOCS]
    for value in values:
        if value in state:
            continue
        axes = ", ".join(str(size).removeprefix(f"{value.name}_") for size in value.shape or ())
        yield _wrap(f"  {value.name:<24}{str(value.dtype).lower()} [{axes}]. {value.doc_string}")
    if state:
        prefix = str(state[0].name).partition(".")[0]
        yield _wrap(f"  {f'{prefix}.*':<24}{len(state)} tensors. {_STATE_DOCS[prefix]}")


def _operators(model: "ir.Model") -> Iterable[str]:
    for (domain, opset), names in operators_of(model).items():
        yield _wrap(f"  {f'{domain} {opset}':<24}{', '.join(sorted(names))}")


def _wrap(line: str) -> str:
    return textwrap.fill(line, 100, subsequent_indent=" " * 26)
