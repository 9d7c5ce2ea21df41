"""Count the nodes in a chat bundle's file, and those that run for the first two pieces of a stream.

Loading takes time for each node in the file, and a call for each node that runs. The counts do not
depend on how busy the machine is.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import onnxbake
from benchmarks.data.workloads import SMOL
from benchmarks.harness.tables import print_head, print_row
from onnxbake import tensors
from onnxbake.opening.mapping import referring_to

_QUESTION = "What is the capital of France?"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "baked --with stream; default: SmolLM2 at int8, with messages,stream,grammar"
    parser.add_argument("bundles", nargs="*", type=Path, help=doc)


def execute(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, features = Path(name), "messages,stream,grammar"
        paths = options.bundles or [
            onnxbake.bake(SMOL, folder / "chat.onnx", precision="int8", features=features)
        ]
        print_head("Bundle", "In the file", "Run for the first piece", "Run for the second")
        for path in paths:
            graph = onnx.load_from_string(referring_to(path)).graph
            print_row(path.name, _nodes_in(graph), *_nodes_run(path, folder))


def _nodes_in(graph: onnx.GraphProto) -> int:
    return sum(1 + sum(_nodes_in(each.g) for each in node.attribute) for node in graph.node)


def _nodes_run(path: Path, folder: Path) -> Iterator[int]:
    """Yields the count of each call, from ONNX Runtime's profile. Each piece is one step."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = onnxruntime.InferenceSession(path, options)
    feeds = {item.name: tensors.empty(item.type, len(item.shape)) for item in session.get_inputs()}
    feeds["chunk_tokens"] = np.array([1])
    names = [item.name for item in session.get_outputs() if item.name.startswith("next_state.")]
    state = session.run(names, feeds | {"text_utf8": tensors.to_utf8("text", [_QUESTION])})
    inputs = (name.removeprefix("next_") for name in names)
    session.run(names, feeds | dict(zip(inputs, state, strict=True)))
    count = 0
    for event in json.loads(Path(session.end_profiling()).read_text()):
        count += event["name"].endswith("_kernel_time")
        if event["name"] == "model_run":
            yield count
            count = 0
