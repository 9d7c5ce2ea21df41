"""Reading `pytorch_model.bin`, in both of its formats, without running any of it.

torch's own safe loader refuses the format from before 2020, in which Pegasus and Marian were
published. This unpickler imports nothing: it has stand-ins for the few names that tensors need.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import numpy.typing as npt
from onnx_ir import DataType

_ZIP_MAGIC = b"PK\x03\x04"
_LEGACY_MAGIC, _LEGACY_PROTOCOL = 0x1950A86A20F9469CFC6C, 1001
_STORAGE_TYPES = {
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
    "UntypedStorage": DataType.UINT8,
}
_NEWER_TYPES = {
    "float8_e4m3fn": DataType.FLOAT8E4M3FN,
    "float8_e4m3fnuz": DataType.FLOAT8E4M3FNUZ,
    "float8_e5m2": DataType.FLOAT8E5M2,
    "float8_e5m2fnuz": DataType.FLOAT8E5M2FNUZ,
    "uint16": DataType.UINT16,
    "uint32": DataType.UINT32,
    "uint64": DataType.UINT64,
}
"""These have no storage class. A tensor names one of them beside an untyped storage."""


class _Storage(NamedTuple):
    key: str
    dtype: np.dtype[Any]
    offset: int
    """In elements. It is above 0 for a storage that is a view of another."""


class Tensor(NamedTuple):
    """Where a tensor's values lie in a storage. The offset and the strides count elements."""

    dtype: np.dtype[Any]
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_negated: bool
    """torch can negate a view lazily, and then saves that as a flag."""

    def within(self, storage: bytes, is_big_endian: bool) -> npt.NDArray[Any]:
        """The tensor's values. NumPy checks that they lie inside the storage."""
        size = self.dtype.itemsize
        strides = [stride * size for stride in self.strides]
        values: npt.NDArray[Any]
        values = np.ndarray(self.shape, self.dtype, storage, self.offset * size, strides)
        if is_big_endian:
            values = values.view(f"u{size}").byteswap().view(self.dtype)
        return -values if self.is_negated else values


class Contents(NamedTuple):
    tensors: dict[str, Tensor]
    read_storage: Callable[[str], bytes]
    is_big_endian: bool


def read_pickle(path: Path) -> Contents:
    """A file that is damaged, or holds anything but named tensors, may raise any error."""
    with path.open("rb") as file:
        is_zipped = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    contents = _zipped(path) if is_zipped else _legacy(path)
    if not all(isinstance(tensor, Tensor) for tensor in contents.tensors.values()):
        raise pickle.UnpicklingError("an entry is no tensor")
    return contents


def _zipped(path: Path) -> Contents:
    """A zip archive with one folder, which holds the pickle and a file for each storage."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    folder = names[0].partition("/")[0]

    def open_record(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
        record = archive.getinfo(f"{folder}/{name}")
        if record.CRC == 0:  # torch writes 0 after `set_crc32_options(False)`.
            del record.CRC
        return archive.open(record)

    def read_record(name: str) -> bytes:
        with zipfile.ZipFile(path) as archive, open_record(archive, name) as file:
            return file.read()

    with zipfile.ZipFile(path) as archive, open_record(archive, "data.pkl") as file:
        tensors = _Unpickler(file).load()
    byte_order = read_record("byteorder") if f"{folder}/byteorder" in names else b"little"
    if byte_order not in (b"little", b"big"):
        raise pickle.UnpicklingError(f"its byte order is {byte_order!r}")
    return Contents(tensors, lambda key: read_record(f"data/{key}"), byte_order == b"big")


def _legacy(path: Path) -> Contents:
    """Five pickles, then each storage as its number of elements and their little-endian bytes."""
    spans: dict[str, tuple[int, int]] = {}
    with path.open("rb") as file:
        for expected in (_LEGACY_MAGIC, _LEGACY_PROTOCOL):
            if _Unpickler(file).load() != expected:
                raise pickle.UnpicklingError("not a PyTorch file")
        _system_info = _Unpickler(file).load()
        unpickler = _Unpickler(file)
        tensors, keys = unpickler.load(), _Unpickler(file).load()
        for key in keys:
            size = int.from_bytes(file.read(8), "little") * unpickler.dtypes[key].itemsize
            spans[key] = file.tell(), size
            file.seek(size, 1)

    def read_storage(key: str) -> bytes:
        start, size = spans[key]
        with path.open("rb") as file:
            file.seek(start)
            return file.read(size)

    return Contents(tensors, read_storage, is_big_endian=False)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.dtypes: dict[str, np.dtype[Any]] = {}
        """The element type of each storage that the pickle has named."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return _rebuild_tensor
            case "torch._utils", "_rebuild_tensor_v3":
                return _rebuild_tensor_of_type
            case "torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state":
                return lambda tensor, *_: tensor
            case "torch._tensor", "_rebuild_from_type_v2":  # A tensor that has Python attributes.
                return lambda rebuild, _class, arguments, _attributes: rebuild(*arguments)
            case "torch", "Tensor":
                return name
            case "torch" | "torch.cuda" | "torch.storage", _ if name in _STORAGE_TYPES:
                return _STORAGE_TYPES[name].numpy()
            case "torch", _ if name in _NEWER_TYPES:
                return _NEWER_TYPES[name].numpy()
        raise pickle.UnpicklingError(f"it names {module}.{name}")

    def persistent_load(self, pid: Any) -> _Storage:
        _, dtype, key, _device, _size, *rest = pid
        self.dtypes.setdefault(key, dtype)
        _view_key, offset, _view_size = rest[0] if any(rest) else (None, 0, None)
        return _Storage(str(key), dtype, offset)


def _rebuild_tensor(
    storage: _Storage,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    _requires_grad: bool = False,
    _backward_hooks: object = None,
    metadata: Mapping[str, bool] | None = None,
) -> Tensor:
    flags = {flag for flag, is_set in (metadata or {}).items() if is_set}
    if unknown := flags - {"neg", "conj"}:  # The conjugate of a real number is that number.
        raise pickle.UnpicklingError(f"a tensor has the flag {unknown.pop()}")
    offset += storage.offset
    return Tensor(storage.dtype, storage.key, offset, shape, strides, "neg" in flags)


def _rebuild_tensor_of_type(*arguments: Any) -> Tensor:
    """`_rebuild_tensor_v3` has the element type as its seventh argument."""
    return _rebuild_tensor(*arguments[:6], *arguments[7:])._replace(dtype=arguments[6])
