"""A bundle, through the Python wrapper."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxbake
from benchmarks.peers.peer import Generate, Output

FILE = "bundle.onnx"


class BundleRival:
    def __init__(self, **options: Any) -> None:
        self._options = options

    def supports(self, has_encoder: bool, precision: str) -> bool:
        return True

    def convert(self, model: str, precision: str, folder: Path) -> None:
        onnxbake.bake(model, folder / FILE, precision=precision, **self._options)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        def load(folder: Path) -> Generate:
            bundle = onnxbake.Bundle(folder / FILE, threads=threads)
            return lambda texts, **parameters: [
                Output(best.output, best.output_ids) for best, *_ in bundle.run(texts, **parameters)
            ]

        return load
