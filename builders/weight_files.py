"""Opening a checkpoint's weight files: safetensors or PyTorch's, whole or sharded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import safetensors

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.pickles import Tensor, read_pickle
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.transformer.description import Floats

_SAFETENSORS, _PICKLE = "model.safetensors", "pytorch_model.bin"
_FLOATS = ("F16", "BF16", "F32", "F64", "float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class Stored:
    dtype: str
    shape: tuple[int, ...]
    read: Callable[[], Floats]

    @property
    def is_float(self) -> bool:
        return self.dtype in _FLOATS


def weight_files(checkpoint: Checkpoint) -> list[str]:
    """The files that transformers would load, downloaded if need be. There may be none."""
    for file in (_SAFETENSORS, _PICKLE):
        checkpoint.fetch([file])
        if checkpoint.has(file):
            return [file]
        if checkpoint.has(index := f"{file}.index.json"):
            weight_map = checkpoint.json(index).get("weight_map")
            if not isinstance(weight_map, dict) or not weight_map:
                raise BakeError(f"{checkpoint.path(index)} has no weight_map: restore the file")
            shards = sorted(set(map(str, weight_map.values())))
            checkpoint.fetch(shards)
            return shards
    return []


def lists_weights(checkpoint: Checkpoint) -> bool:
    """Whether it has any, without downloading them."""
    names = {file.removesuffix(".index.json") for file in checkpoint.files()}
    return not names.isdisjoint((_SAFETENSORS, _PICKLE))


def open_weights(checkpoint: Checkpoint) -> dict[str, Stored]:
    if not (files := weight_files(checkpoint)):
        cure = "copy or download the whole checkpoint"
        raise BakeError(f"{checkpoint.name} has no {_SAFETENSORS} or {_PICKLE}: {cure}")
    found: dict[str, Stored] = {}
    for path in map(checkpoint.path, files):
        found |= _open_pickle(path) if path.suffix == ".bin" else _open_safetensors(path)
    return found


def _open_safetensors(path: Path) -> dict[str, Stored]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            parts = {name: file.get_slice(name) for name in list(file.keys())}
            return {
                name: Stored(part.get_dtype(), tuple(part.get_shape()), partial(_read, path, name))
                for name, part in parts.items()
            }
    except safetensors.SafetensorError as error:
        raise BakeError(f"{path} is damaged ({one_line(error)}): download it again") from error


def _read(path: Path, name: str) -> Floats:
    """The file is mapped only for this read, so that memory does not hold all of it."""
    with safetensors.safe_open(path, "numpy") as file:
        return np.asarray(file.get_tensor(name), np.float32)


def _open_pickle(path: Path) -> dict[str, Stored]:
    def read(tensor: Tensor) -> Floats:
        with _damage_explained(path):
            return np.asarray(tensor.within(read_storage(tensor.storage)), np.float32)

    with _damage_explained(path):
        tensors, read_each = read_pickle(path)
        read_storage = lru_cache(1)(read_each)  # All tensors may share one.
        return {
            str(name): Stored(tensor.dtype.name, tuple(tensor.shape), partial(read, tensor))
            for name, tensor in tensors.items()
        }


@contextmanager
def _damage_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A damaged pickle can raise anything.
        raise BakeError(
            f"{path} is damaged, or holds more than tensors, such as code, which is never run"
            f" ({one_line(error)}): download it again, or save it with save_pretrained"
        ) from error
