"""Backends that read a list of token ids, and return the logits [tokens, vocab] after each."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from benchmarks.peers.llamacpp import LlamaCpp

Floats: TypeAlias = npt.NDArray[np.float32]

_FILE_NAME = "logits.onnx"
_TOP_K = 50
"""The head is told what sampling needs by default, so it may approximate the other logits."""


class BakedLogits:
    """The quantized graph of a bake, without its tokenizer and search, in ONNX Runtime."""

    def supports(self, has_encoder: bool, precision: str) -> bool:
        return not has_encoder

    def convert(self, model: str, precision: str, folder: Path) -> None:
        from onnxbake.builders.bake import checkpoint_to_bake, task_to_bake
        from onnxbake.builders.options import Options
        from onnxbake.builders.tasks.generate.model import load_model
        from onnxbake.builders.writing.save import save
        from onnxbake.graphs.core.trace import model_graph

        options = Options(model, folder / _FILE_NAME, precision=precision, search="loop")
        with closing(checkpoint_to_bake(options)) as checkpoint:
            with model_graph("logits") as graph:
                _trace(load_model(checkpoint, options, task_to_bake(checkpoint, None)).model)
            save(graph, {}, folder / _FILE_NAME, try_out=lambda path: None)

    def loader(self, threads: int) -> Callable[[Path], Callable[[list[int]], Floats]]:
        import onnxruntime

        def load(folder: Path) -> Callable[[list[int]], Floats]:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            session = onnxruntime.InferenceSession(folder / _FILE_NAME, options)
            return lambda ids: session.run(None, {"ids": np.array([ids])})[0]

        return load


def _trace(model: Any) -> None:
    """Adds the nodes from `ids` [1, tokens] to `logits`. `forward` reads the first token again."""
    from onnxbake.graphs.core.array import INT64
    from onnxbake.graphs.core.functions import arange, full, scalar
    from onnxbake.graphs.core.signature import add_input, add_output
    from onnxbake.graphs.model import LogitsNeeded, Rows

    ids = add_input("ids", INT64, ["texts", "tokens"], "The tokens of one text.")
    rows = Rows(arange(ids.size(0)), ids.size(0), scalar(1))
    logits, _ = model.forward(ids, model.start(ids[:, :1]), rows)
    needed = LogitsNeeded(full([ids.size(1)], _TOP_K), uses_tail=scalar(False))
    add_output("logits", logits(needed), ["tokens", "vocab"], "The logits after each token.")


class LlamaCppLogits(LlamaCpp):
    def runner(self, model: Any, folder: Path) -> Callable[[list[int]], Floats]:
        def logits(ids: list[int]) -> Floats:
            model.reset(1)
            model.read({0: ids}, all_logits=True)
            return np.stack([model.logits(index) for index in range(len(ids))])

        return logits
