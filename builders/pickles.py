"""Reading `pytorch_model.bin`, in both of its formats, without running any of it.

torch's own safe loader refuses the format from before 2020, in which Pegasus and Marian were
published. This unpickler imports nothing: it has stand-ins for the few names that tensors need.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import numpy.typing as npt
from onnx_ir import DataType

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "DoubleStorage": DataType.DOUBLE,
    "FloatStorage": DataType.FLOAT,
    "HalfStorage": DataType.FLOAT16,
    "BFloat16Storage": DataType.BFLOAT16,
    "LongStorage": DataType.INT64,
    "IntStorage": DataType.INT32,
    "ShortStorage": DataType.INT16,
    "CharStorage": DataType.INT8,
    "ByteStorage": DataType.UINT8,
    "BoolStorage": DataType.BOOL,
}


class Tensor(NamedTuple):
    dtype: np.dtype[Any]
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def within(self, storage: bytes) -> npt.NDArray[Any]:
        """NumPy checks that it lies inside."""
        size = self.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, storage, self.offset * size, strides)


class Contents(NamedTuple):
    tensors: dict[str, Tensor]
    read_storage: Callable[[str], bytes]


def read_pickle(path: Path) -> Contents:
    """A file that is damaged, or holds anything but named tensors, may raise any error."""
    contents = _zipped(path) if zipfile.is_zipfile(path) else _legacy(path)
    if not all(isinstance(tensor, Tensor) for tensor in contents.tensors.values()):
        raise pickle.UnpicklingError("an entry is no tensor")
    return contents


def _zipped(path: Path) -> Contents:
    with zipfile.ZipFile(path) as archive:
        (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
        with archive.open(index) as file:
            tensors = _Unpickler(file).load()

    def read_storage(key: str) -> bytes:
        with zipfile.ZipFile(path) as archive:
            return archive.read(f"{index.removesuffix('.pkl')}/{key}")

    return Contents(tensors, read_storage)


def _legacy(path: Path) -> Contents:
    """Five pickles, then each storage as its number of elements and their bytes."""
    spans: dict[str, tuple[int, int]] = {}
    with path.open("rb") as file:
        if _Unpickler(file).load() != _MAGIC:
            raise pickle.UnpicklingError("not a PyTorch file")
        _protocol, _system, tensors, keys = (_Unpickler(file).load() for _ in range(4))
        dtypes = {tensor.storage: tensor.dtype for tensor in tensors.values()}
        for key in keys:
            size = int.from_bytes(file.read(8), "little") * dtypes[key].itemsize
            spans[key] = file.tell(), size
            file.seek(size, 1)

    def read_storage(key: str) -> bytes:
        start, size = spans[key]
        with path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    return Contents(tensors, read_storage)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda storage, *view: Tensor(*storage, *view[:3])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _STORAGES:
                return name
        raise pickle.UnpicklingError(f"it names {module}.{name}")

    def persistent_load(self, pid: Any) -> tuple[np.dtype[Any], str]:
        _, kind, key, _device, _size, *view = pid
        if any(view):
            raise pickle.UnpicklingError("a storage is a view of another")
        return _STORAGES[kind].numpy(), str(key)
