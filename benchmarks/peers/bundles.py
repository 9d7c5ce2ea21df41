"""Our own backend: a bundle, run through the Python wrapper."""

import json
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import onnxbake
from benchmarks.peers.backend import Generate, Output

FILE_NAME = "bundle.onnx"
CHUNK_TOKENS = 50
"""A stream pauses after this many tokens, which is too seldom to add much to a step's time."""


class BundleBackend:
    """A kind of bundle. `options` are passed to `bake`."""

    def __init__(self, **options: Any) -> None:
        self._options = options

    def supports(self, has_encoder: bool, precision: str) -> bool:
        return True

    def convert(self, model: str, precision: str, folder: Path) -> None:
        onnxbake.bake(model, folder / FILE_NAME, precision=precision, **self._options)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        def load(folder: Path) -> Generate:
            bundle = onnxbake.Bundle(folder / FILE_NAME, threads=threads)
            return partial(_generate, bundle)

        return load


class StreamBackend(BundleBackend):
    """A `loop` bundle that pauses now and then, so that the time of its steps can be seen.

    It does not speculate, so each step gives one token.
    """

    def __init__(self) -> None:
        super().__init__(features="stream", speculation=False)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        def load(folder: Path) -> Generate:
            bundle = onnxbake.Bundle(folder / FILE_NAME, threads=threads)
            return lambda texts, **parameters: [_clocked(bundle, it, parameters) for it in texts]

        return load


def _generate(bundle: onnxbake.Bundle, texts: list[str], **parameters: Any) -> list[Output]:
    if schema := parameters.pop("json_schema", None):
        parameters["grammar"] = _compiled(json.dumps(schema))
    return [Output(best.output, best.output_ids) for best, *_ in bundle.run(texts, **parameters)]


@cache
def _compiled(schema: str) -> onnxbake.Grammar:
    """A schema is compiled once, in the warm-up, as it is for the peers."""
    return onnxbake.Grammar.from_json_schema(json.loads(schema))


def _clocked(bundle: onnxbake.Bundle, text: str, parameters: dict[str, Any]) -> Output:
    stream = bundle.stream(text, chunk_tokens=CHUNK_TOKENS, **parameters)
    times = [time.perf_counter() for _ in stream]
    ids = stream.result.output_ids
    counts = [*range(CHUNK_TOKENS, len(ids), CHUNK_TOKENS), len(ids)]
    return Output(stream.result.output, ids, list(zip(counts, times, strict=True)))
