"""Where a writer's rows go: standard output, or a file that always ends on a whole row."""

import io
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from onnxbake.scripts.reporting import clear_of_bars


class Output(ABC):
    @abstractmethod
    def add(self, pieces: Iterable[str], *, ending: str = "") -> None:
        """Write all that one row of the input gives. The pieces are never joined in memory.

        `ending` is what must follow them if no other row does, such as the `]` of a JSON array.
        """


class StandardOutput(Output):
    """Its ending is written only after the last row, so a reader can tell that a run was cut."""

    def __init__(self) -> None:
        self._ending = ""
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Without `newline`, Windows would add a \r to each \r\n.
            sys.stdout.reconfigure(newline="", errors="backslashreplace")

    def add(self, pieces: Iterable[str], *, ending: str = "") -> None:
        with clear_of_bars(sys.stdout):
            sys.stdout.writelines(pieces)
            sys.stdout.flush()
        self._ending = ending

    def finish(self) -> None:
        self.add([self._ending])


class _WholeRows(NamedTuple):
    """The state of a file after a row: where that row ends, and the bytes around the rows."""

    end: int = 0
    header: bytes = b""
    ending: bytes = b""


class OutputFile(Output):
    """A new file that is valid in its format after each row, and again after `close`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("xb")
        self._whole = _WholeRows()

    def add(self, pieces: Iterable[str], *, ending: str = "") -> None:
        self.add_bytes(map(_encoded, pieces), ending=_encoded(ending))

    def add_bytes(
        self, pieces: Iterable[bytes], *, header: bytes = b"", ending: bytes = b""
    ) -> None:
        """As `add`. `header` replaces the file's first bytes, so its length must never change."""
        file = self._file
        file.seek(self._whole.end or len(header))
        file.writelines(pieces)
        whole = _WholeRows(file.tell(), header, ending)
        _write_header_and_ending(file, whole)
        self._whole = whole  # This is one assignment, so that a signal cannot split it.

    def discard(self) -> None:
        """Take back every row."""
        self._whole = _WholeRows()

    def close(self) -> None:
        """Take back the part of a row that a signal or a full disk has left. It needs no room."""
        with suppress(OSError):  # Whole rows are flushed, so only that part can fail here.
            self._file.close()
        with self._path.open("r+b") as file:
            file.truncate(self._whole.end + len(self._whole.ending))
            _write_header_and_ending(file, self._whole)


def _write_header_and_ending(file: io.BufferedIOBase, whole: _WholeRows) -> None:
    for position, data in ((whole.end, whole.ending), (0, whole.header)):
        if data:
            file.seek(position)
            file.write(data)
    file.flush()


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")
