"""Our own backend: a bundle, run through the Python wrapper."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxbake
from benchmarks.peers.backend import Generate, Output

FILE_NAME = "bundle.onnx"
_REPOSITORY = Path(__file__).parents[2]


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


class ReleasedBackend(BundleBackend):
    """A loop bundle that an earlier commit bakes, so that a change is measured within one run."""

    def __init__(self, commit: str) -> None:
        super().__init__()
        self._commit = commit

    def convert(self, model: str, precision: str, folder: Path) -> None:
        archive = subprocess.check_output(["git", "archive", self._commit], cwd=_REPOSITORY)
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
            # These folders are one package once installed. Python finds it in the working folder.
            package = Path(scratch, "runtime", "python").rename(Path(scratch, "onnxbake"))
            for name in ("builders", "graphs", "scripts"):
                Path(scratch, name).rename(package / name)
            command = [sys.executable, "-m", "onnxbake.scripts.cli", "build", model]
            command += ["-o", str(folder.resolve() / FILE_NAME), "--precision", precision]
            subprocess.run(
                [*command, "--search", "loop"], cwd=scratch, check=True, stdout=sys.stderr
            )
