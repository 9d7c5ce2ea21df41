"""Our own backend: a bundle, run through the Python wrapper."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxbake
from benchmarks.peers.backend import Generate, Output

FILE_NAME = "bundle.onnx"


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
            return lambda texts, **parameters: [
                Output(best.output, best.output_ids) for best, *_ in bundle.run(texts, **parameters)
            ]

        return load
