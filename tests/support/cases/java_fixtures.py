"""What the Java tests need beside the shared cases.

    python -m tests.support.cases.java_fixtures CASES FOLDER

FOLDER gets, for each bundle, the Java call that `inspect` prints and what Python's call prints. It
also gets a bundle that differs from the shared ones: it has a data file, only string tensors, a
baked seed and few parameters. Another has vectors that `--dimensions` has cut, and a third has
room for a schema in its prompt. `schemas/` holds the cases that both compilers of schemas share.
"""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import onnx_ir as ir
import torch

import onnxbake
from onnxbake.builders.tasks.registry import task_of
from onnxbake.builders.writing import onnx_file, save
from onnxbake.scripts.snippets import CALLS
from tests.support.cases import schema_cases
from tests.support.checkpoints.tiny import bake_untried, edit_json, make_checkpoint
from tests.support.checkpoints.tiny_encoders import make_encoder


def bake_unusual(path):
    with (
        tempfile.TemporaryDirectory() as checkpoint,
        patch.object(save, "_ONE_FILE_LIMIT", 0),
        patch.object(onnx_file, "SMALL", 1024),
    ):
        make_checkpoint(Path(checkpoint), "t5")
        # The sample of this seed has no emoji, which Java's string tensors would garble.
        defaults = {"seed": 8, "do_sample": 1, "max_new_tokens": 12}
        prefix = '"format": 2, \\ é\n'
        bake_untried(checkpoint, path, io="text", expose="seed", defaults=defaults, prefix=prefix)


def bake_short_vectors(path):
    with tempfile.TemporaryDirectory() as checkpoint:
        make_encoder(Path(checkpoint), "bert", "embed")
        bake_untried(checkpoint, path, dimensions=5)


def bake_long_chat(path):
    with tempfile.TemporaryDirectory() as checkpoint:
        make_checkpoint(Path(checkpoint), "qwen2")
        edit_json(Path(checkpoint, "config.json"), max_position_embeddings=2048)
        bake_untried(checkpoint, path, features="grammar,messages,stream")


def write_calls(bundle, folder):
    folder.mkdir(exist_ok=True)
    graph, task = ir.load(bundle).graph, task_of(onnxbake.Bundle(bundle))
    (folder / "Call.java").write_text(CALLS["java"](bundle, graph, task), encoding="utf-8")
    with (folder / "printed.txt").open("w", encoding="utf-8") as file, redirect_stdout(file):
        exec(CALLS["python"](bundle, graph, task), {})


def main(cases, folder):
    torch.set_num_threads(1)  # On a tiny model, more threads only spin.
    unusual = folder / "my model" / "unusual.onnx"
    unusual.parent.mkdir(parents=True, exist_ok=True)
    bake_unusual(unusual)
    bake_short_vectors(folder / "short-vectors.onnx")
    bake_long_chat(folder / "long-chat.onnx")
    schema_cases.write(folder / "schemas")
    shared = ("t5", "answers", "tokens", "chat-int8", "entities", "whisper")
    for bundle in [unusual, *(cases / f"{name}.onnx" for name in shared)]:
        write_calls(bundle, folder / bundle.stem)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
