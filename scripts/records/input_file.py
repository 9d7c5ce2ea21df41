"""Reads a file or standard input as text."""

import codecs
import io
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from onnxbake.errors import InputError

BYTE_ORDER_MARK = "\ufeff"
_STANDARD_INPUT = 0
_UNDECODABLE = "\udcff"
"""Stands in for bytes that cannot be decoded, so that an error can name the line with them."""

codecs.register_error("onnxbake", lambda error: (_UNDECODABLE, error.end))


class InputFile:
    """An open file. The path `-` is standard input."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self.name = "standard input" if path == "-" else path
        self._given_encoding = encoding
        try:
            self._stream = (
                os.fdopen(_STANDARD_INPUT, "rb", closefd=False)
                if path == "-"
                else Path(path).open("rb")  # noqa: SIM115 (`close` closes it)
            )
        except OSError as error:
            raise InputError(f"cannot read {path} ({error.strerror}): check the path") from error
        self.status = os.fstat(self._stream.fileno())
        self._text: IO[str] | None = None
        self._has_mark = False

    @cached_property
    def encoding(self) -> str:
        return self._given_encoding or json.detect_encoding(self._stream.peek(4)[:4])

    @property
    def is_plain_utf8(self) -> bool:
        """Whether it is UTF-8 with no byte order mark. This is known once `lines` has begun."""
        return codecs.lookup(self.encoding).name == "utf-8" and not self._has_mark

    def read(self) -> str:
        """Returns the whole text, with its own line ends, and closes the file."""
        with self._stream:
            encoding = self.encoding
            text = self._stream.read().decode(encoding, "onnxbake")
        if error := self.decoding_error(text):
            line = text.count("\n", 0, text.index(_UNDECODABLE)) + 1
            raise InputError(f"{self.name}:{line}: {error}")
        return text.removeprefix(BYTE_ORDER_MARK)

    def stream_lines(self) -> Iterator[str]:
        """Yields each line as it arrives, ending in `\\n`. Check each with `decoding_error`."""
        with io.TextIOWrapper(self._stream, self.encoding, errors="onnxbake") as lines:
            yield from lines

    def preview_lines(self) -> Iterator[str]:
        """Yields what `stream_lines` will, or nothing from a pipe, which cannot be read twice."""
        if not stat.S_ISREG(self.status.st_mode):
            return
        start = self._stream.tell()
        lines = io.TextIOWrapper(self._stream, self.encoding, errors="onnxbake")
        with suppress(UnicodeError):  # The real reading reports it.
            yield from iter(lines.readline, "")
        lines.detach().seek(start)

    def lines(self) -> Iterator[str]:
        """Yields each line with its own line end. Every call starts again from the first line."""
        if self._text is None:
            encoding = self.encoding  # Detect it now: `_seekable` may use up the stream.
            self._text = io.TextIOWrapper(self._seekable(), encoding, "onnxbake", newline="")
        self._text.seek(0)
        try:
            for number, line in enumerate(self._text, 1):
                if error := self.decoding_error(line):
                    raise InputError(f"{self.name}:{number}: {error}")
                if number == 1 and line.startswith(BYTE_ORDER_MARK):
                    line = line[1:]
                    self._has_mark = True
                yield line
        except UnicodeError:  # UTF-16 or UTF-32 was named, and there is no byte order mark.
            raise InputError(f"{self.name}: {self.decoding_error(_UNDECODABLE)}") from None

    def decoding_error(self, text: str) -> str | None:
        """Returns an error message if `text` came from bytes that could not be decoded."""
        cure = "save it as UTF-8, or give its --encoding, such as cp1252"
        return f"this is not {self.encoding}: {cure}" if _UNDECODABLE in text else None

    def close(self) -> None:
        (self._text or self._stream).close()

    def _seekable(self) -> IO[bytes]:
        """Returns a stream that can be read again. A pipe is copied to a temporary file."""
        if self._stream.seekable() and self._stream.tell() == 0:
            return self._stream
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        with self._stream:
            shutil.copyfileobj(self._stream, copy)
        return copy
