"""A checkpoint's weights, read one at a time as float32."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt
import safetensors

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.errors import BakeError, one_line

Shape = tuple[int, ...]

_FILE = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_FLOATS = ("F16", "BF16", "F32", "F64")
_MOST_NAMES = 8


@dataclass(frozen=True)
class _Weight:
    shape: Shape
    read: Callable[[], npt.NDArray[np.float32]]


class Weights:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._source = checkpoint.name
        self._weights: dict[str, _Weight] = {}
        for file in _files(checkpoint):
            self._weights |= _open(checkpoint.path(file))

    def __contains__(self, name: str) -> bool:
        return name in self._weights

    def shape(self, name: str) -> Shape:
        return self._weights[name].shape

    def read(self, name: str) -> npt.NDArray[np.float32]:
        return self._weights[name].read()

    def tied(self, name: str, shared: str) -> str:
        """`shared`, unless the checkpoint has a different matrix under `name`."""
        if name not in self or np.array_equal(self.read(name), self.read(shared)):
            return shared
        return name

    def expect(self, shapes: Mapping[str, Shape], unused: Collection[str] = ()) -> None:
        """Report every weight that is missing, unexpected or of another shape."""
        problems = {
            "missing": [name for name in shapes if name not in self],
            "unexpected": [name for name in self._weights if name not in {*shapes, *unused}],
            "wrong shape": [
                f"{name} {list(self.shape(name))} instead of {list(shape)}"
                for name, shape in shapes.items()
                if name in self and self.shape(name) != shape
            ],
        }
        if found := [f"{kind}: {_some(names)}" for kind, names in problems.items() if names]:
            raise BakeError(
                f"the weights of {self._source} do not fit its config.json ({'; '.join(found)}):"
                " use the config and the weights of one checkpoint"
            )


def _files(checkpoint: Checkpoint) -> list[str]:
    checkpoint.fetch([_FILE])
    if checkpoint.has(_FILE):
        return [_FILE]
    if checkpoint.has(_INDEX):
        shards = sorted(set(checkpoint.json(_INDEX).get("weight_map", {}).values()))
        checkpoint.fetch(shards)
        return shards
    raise BakeError(
        f"{checkpoint.name} has no {_FILE}: copy or download the whole checkpoint, or if it has"
        " only pytorch_model.bin, load it in transformers and call save_pretrained"
    )


def _open(path: Path) -> dict[str, _Weight]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            slices = {name: file.get_slice(name) for name in list(file.keys())}
            found = {name: (s.get_dtype(), tuple(s.get_shape())) for name, s in slices.items()}
    except safetensors.SafetensorError as error:
        raise BakeError(f"{path} is damaged ({one_line(error)}): download it again") from error
    if other := [f"{name} ({dtype})" for name, (dtype, _) in found.items() if dtype not in _FLOATS]:
        raise BakeError(f"{path} has quantized weights, {_some(other)}: bake the original model")
    return {name: _Weight(shape, partial(_read, path, name)) for name, (_, shape) in found.items()}


def _read(path: Path, name: str) -> npt.NDArray[np.float32]:
    """The file is mapped only for this read, so that memory does not hold all of it."""
    with safetensors.safe_open(path, "numpy") as file:
        return np.asarray(file.get_tensor(name), np.float32)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
