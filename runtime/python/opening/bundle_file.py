"""Checks that a bundle's files are whole, and reads its metadata, without ONNX Runtime."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onnxbake import out_of_memory
from onnxbake.errors import BundleError, OnnxbakeError, one_line
from onnxbake.opening.checksum import HEADER_BYTES, stored_in
from onnxbake.opening.data_file import beside_its_data
from onnxbake.opening.metadata import BAKE_ONE, parsed_metadata, stored_text
from onnxbake.opening.open_file import COPY_AGAIN, OpenFile

_ORT_FORMAT = b"ORTM"
"""The second four bytes of a file in ONNX Runtime's own format."""


class BundleFile(os.PathLike[str]):
    """A bundle on disk, with any data file, that has passed the checks.

    The checks that take no time come first, and those that read a whole file last.
    """

    metadata: dict[str, Any] | None
    """It is None for a .ort file, which only ONNX Runtime can read."""

    def __init__(
        self, path: str | os.PathLike[str], *, checksum: bool = True, is_mapped: bool = True
    ) -> None:
        self.path, self.is_mapped = Path(path), is_mapped
        self.data: OpenFile | None = None
        with as_opening_error(path):
            if not self.path.is_file():
                raise BundleError(f"{path} is not a file: check the path, or {BAKE_ONE}")
            self._model = OpenFile(self.path)
            is_protobuf = self._model.stream.read(8)[4:] != _ORT_FORMAT
            self._check_size()
            text = stored_text(self.path) if is_protobuf else None
            if checksum:
                self._model.check_content(stays_in_use=is_mapped)
            self.metadata = parsed_metadata(path, text) if is_protobuf else None
            if self.metadata and self.metadata.get("external_data"):
                self.path = beside_its_data(self.path, self.metadata)
                self.data = OpenFile(self.path.parent / self.metadata["external_data"])
                if stored := self.metadata.get("external_data_crc32"):
                    self.data.expect(int(stored, 16))
                if checksum:
                    self.data.check_content(stays_in_use=True)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def check_loaded(self) -> None:
        """Raises unless what ONNX Runtime has just loaded is what was checked."""
        for file in filter(None, (self._model, self.data)):
            file.check_not_replaced()
            file.check_unchanged()

    @property
    def mapped(self) -> OpenFile | None:
        """The file from which an open bundle keeps reading its weights, if there is one."""
        return self.data or (self._model if self.is_mapped else None)

    def _check_size(self) -> None:
        if (stored := stored_in(self._model.stream)) is None:
            return
        if self._model.size != stored.size:
            sizes = f"{self._model.size:,} bytes instead of {stored.size:,}"
            raise BundleError(f"{self.path} is damaged or cut short ({sizes}): {COPY_AGAIN}")
        self._model.expect(stored.crc32, HEADER_BYTES)


@contextmanager
def as_opening_error(path: object) -> Iterator[None]:
    """Turns any other error of reading or loading the bundle at `path` into a `BundleError`."""
    try:
        yield
    except OnnxbakeError:
        raise
    except Exception as error:
        if out_of_memory.caused(error):
            raise out_of_memory.while_loading(path) from error
        if isinstance(error, OSError):
            problem = f"cannot read {error.filename or path} ({error.strerror})"
            raise BundleError(f"{problem}: check the file and its permissions") from error
        problem = f"{path} is no bundle, is damaged, or needs a newer onnxruntime"
        cure = f"{COPY_AGAIN}, or upgrade onnxruntime"
        raise BundleError(f"{problem}: {cure} ({one_line(error)})") from error
