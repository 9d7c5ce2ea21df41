"""Opening a checkpoint's weight files: safetensors or PyTorch's, whole or sharded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

import numpy as np
import safetensors

from onnxbake.builders.checkpoint.folder import Checkpoint, NotCachedError
from onnxbake.builders.checkpoint.pickles import Tensor, read_pickle
from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.description.transformer import Floats

_SAFETENSORS, _PICKLE = "model.safetensors", "pytorch_model.bin"
_INDEX = ".index.json"
_USUAL_FILES = (_SAFETENSORS, _SAFETENSORS + _INDEX, _PICKLE, _PICKLE + _INDEX)
"""In the order in which transformers looks for them."""

_DISTRIBUTED_SHARDS = "shard-?????-model-?????-of-?????.safetensors"


def weight_files(checkpoint: Checkpoint) -> list[str]:
    """The files that transformers would load, downloaded if need be. There may be none."""
    if shard := next(checkpoint.folder.glob(_DISTRIBUTED_SHARDS), None):
        raise BakeError(
            f"{shard} is part of a distributed checkpoint, which is not supported: load the model"
            " with transformers, and save it in a new folder"
        )
    return first_present(checkpoint, _candidates(checkpoint))


def first_present(checkpoint: Checkpoint, files: Sequence[str]) -> list[str]:
    """The first of these files that the checkpoint has, or the shards that it lists, downloaded."""
    not_cached = None
    for file in files:
        try:
            if checkpoint.fetched(file):
                return _shards(checkpoint, file) if file.endswith(_INDEX) else [file]
        except NotCachedError as error:  # The cache may have the weights in the next format.
            not_cached = not_cached or error
    if not_cached:
        raise not_cached
    return []


def lists_weights(checkpoint: Checkpoint) -> bool:
    """Whether the checkpoint has weight files. This downloads none."""
    return not set(checkpoint.files()).isdisjoint(_candidates(checkpoint))


def open_weights(checkpoint: Checkpoint) -> dict[str, Stored]:
    """Every tensor of the checkpoint, by name, with any adapter. No values are read yet."""
    if not (files := weight_files(checkpoint)):
        whole = [file for file in _candidates(checkpoint) if not file.endswith(_INDEX)]
        expected = " or ".join(whole or _candidates(checkpoint))
        cure = "copy or download the whole checkpoint"
        raise BakeError(f"{checkpoint.name} has no {expected}: {cure}")
    found: dict[str, Stored] = {}
    for path in map(checkpoint.path, files):
        found |= open_file(path)
    return checkpoint.adapted(found)


def open_file(path: Path) -> dict[str, Stored]:
    return _open_safetensors(path) if path.suffix == ".safetensors" else _open_pickle(path)


def _candidates(checkpoint: Checkpoint) -> tuple[str, ...]:
    """The files to look for, in order. If config.json names one, transformers tries no other."""
    config = checkpoint.json("config.json") if checkpoint.has("config.json") else {}
    if (named := config.get("transformers_weights")) is None:
        return _USUAL_FILES
    path = PurePosixPath(str(named))
    is_inside = not path.is_absolute() and ".." not in path.parts
    if not (is_inside and path.name.removesuffix(_INDEX).endswith(".safetensors")):
        problem = f"transformers_weights in config.json is {named!r}"
        raise BakeError(f"{problem}: name a safetensors file or index inside the checkpoint")
    return (str(path),)


def _shards(checkpoint: Checkpoint, index: str) -> list[str]:
    weight_map = checkpoint.json(index).get("weight_map")
    if not isinstance(weight_map, dict) or not weight_map:
        raise BakeError(f"{checkpoint.path(index)} has no weight_map: restore the file")
    shards = sorted(set(map(str, weight_map.values())))
    checkpoint.fetch(shards)
    return shards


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
    """One tensor. The file is mapped only for this read, so that memory never holds all of it."""
    with safetensors.safe_open(path, "numpy") as file:
        return np.asarray(file.get_tensor(name), np.float32)


def _open_pickle(path: Path) -> dict[str, Stored]:
    def read(tensor: Tensor) -> Floats:
        with _damage_explained(path):
            return np.asarray(
                tensor.within(read_storage(tensor.storage), is_big_endian), np.float32
            )

    with _damage_explained(path):
        tensors, read_each, is_big_endian = read_pickle(path)
        read_storage = lru_cache(1)(read_each)  # One storage may hold all the tensors.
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
