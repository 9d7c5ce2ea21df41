"""Letting ONNX Runtime map a bundle's weights from its file, of which it would hold two copies.

It maps only what a model calls external data. So it gets the model without its large tensors,
and references to where those lie in the same file.
"""

import os
import weakref
from collections.abc import Iterator
from pathlib import Path

from onnxbake.errors import BundleError
from onnxbake.wire import Field, sized

SMALL = 2**14
"""Tensors under this many bytes stay with the graph, where shape inference can read them."""

ALIGNMENT = 64
"""A bake aligns the others so. In a file that another tool has saved, few can be mapped."""

_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_EXTERNAL_DATA, _KEY, _VALUE = 13, 1, 2
_IS_EXTERNAL = bytes([14 << 3, 1])


class Watch:
    """A write into a mapped file changes the weights of an open bundle. A rename does not."""

    def __init__(self, path: Path) -> None:
        self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._opened = self._state()

    def check(self) -> None:
        if self._state() != self._opened:
            cure = "open it again, and next time rename the new file over the old one"
            raise BundleError(f"{self._path} was written to while it was open: {cure}")

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns


def referring_to(path: Path) -> bytes:
    """The model at `path`, to be loaded from that folder. Raises ValueError if it is none."""
    way_down = [_GRAPH, _INITIALIZER, _RAW_DATA]
    return b"".join(_rewritten(Field.of_file(path), way_down, path.name))


def _rewritten(message: Field, way_down: list[int], location: str) -> Iterator[bytes]:
    number, *deeper = way_down
    for field in message.fields():
        is_on_the_way = field.number == number and field.size >= SMALL
        if is_on_the_way and deeper:
            yield sized(number, b"".join(_rewritten(field, deeper, location)))
        elif is_on_the_way and field.content % ALIGNMENT == 0:
            yield from _reference(location, field)
        else:
            yield field.whole()


def _reference(location: str, data: Field) -> Iterator[bytes]:
    yield _IS_EXTERNAL
    entries = {"location": location, "offset": data.content, "length": data.size}
    for key, value in entries.items():
        yield sized(_EXTERNAL_DATA, sized(_KEY, key.encode()) + sized(_VALUE, str(value).encode()))
