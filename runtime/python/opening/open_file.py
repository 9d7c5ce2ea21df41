"""`OpenFile`, which compares one file of a bundle with its checksum, at first and after a write."""

import os
import threading
import weakref
from pathlib import Path

from onnxbake.errors import BundleError
from onnxbake.opening.checksum import crc32_of

COPY_AGAIN = "download or copy it again"


class OpenFile:
    """It follows the open file and not its name, because renaming a new file over it is harmless.

    A write to a mapped file is not: it changes the weights of an open bundle.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream = path.open("rb")
        weakref.finalize(self, self.stream.close)
        self.size, self._time = self._size_and_time()
        self._crc32: int | None = None
        self._start = 0
        self._is_changed = False
        self._lock = threading.Lock()

    def expect(self, crc32: int, start: int = 0) -> None:
        """Notes the stored CRC-32 of the bytes from `start` to the end."""
        self._crc32, self._start = crc32, start

    def check_content(self, *, stays_in_use: bool) -> None:
        """Raises unless the file has its stored CRC-32.

        If none is stored, a file that `stays_in_use` gets one now, to tell a write from a touch.
        """
        if self._crc32 is None:
            self._crc32 = crc32_of(self.stream) if stays_in_use else None
        elif crc32_of(self.stream, self._start) != self._crc32:
            raise BundleError(f"{self.path} is damaged, as its checksum differs: {COPY_AGAIN}")

    def check_unchanged(self) -> None:
        """Raises if the content has changed. The file is read only if it has a new time."""
        with self._lock:
            size, time = self._size_and_time()
            if size == self.size and time != self._time:
                self._is_changed = (
                    self._crc32 is None or crc32_of(self.stream, self._start) != self._crc32
                )
                self._time = time
            if size != self.size or self._is_changed:
                cure = "open it again, and next time rename the new file over the old one"
                raise BundleError(f"{self.path} was written to while it was open: {cure}")

    def check_not_replaced(self) -> None:
        """Raises if ONNX Runtime, which goes by the name, may have loaded another file."""
        if not os.path.samestat(os.fstat(self.stream.fileno()), self.path.stat()):
            raise BundleError(f"{self.path} was replaced while it was being opened: open it again")

    def _size_and_time(self) -> tuple[int, int]:
        status = os.fstat(self.stream.fileno())
        return status.st_size, status.st_mtime_ns
