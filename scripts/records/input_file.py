"""A file or standard input, as text."""

import codecs
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

from onnxbake.errors import InputError

BYTE_ORDER_MARK = "\ufeff"
_STANDARD_INPUT = 0
_UNDECODABLE = "\udcff"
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

    @cached_property
    def encoding(self) -> str:
        return self._given_encoding or json.detect_encoding(self._stream.peek(4)[:4])

    def stream_lines(self) -> Iterator[str]:
        """Each line as soon as it arrives, ending in `\\n`. Check it with `decoding_error`."""
        with io.TextIOWrapper(self._stream, self.encoding, errors="onnxbake") as lines:
            yield from (line.removeprefix(BYTE_ORDER_MARK) for line in lines)

    def decoding_error(self, text: str) -> str | None:
        cure = "save it as UTF-8, or give its --encoding, such as cp1252"
        return f"this is not {self.encoding}: {cure}" if _UNDECODABLE in text else None

    def lines(self) -> Iterator[str]:
        """Each line with its own line end. Every call starts again from the first line."""
        if self._text is None:
            encoding = self.encoding  # It looks at the stream, which the next line may use up.
            self._text = io.TextIOWrapper(self._seekable(), encoding, "onnxbake", newline="")
        self._text.seek(0)
        for number, line in enumerate(iter(self._text.readline, ""), 1):
            if error := self.decoding_error(line):
                raise InputError(f"{self.name}:{number}: {error}")
            yield line.removeprefix(BYTE_ORDER_MARK) if number == 1 else line

    def read(self) -> str:
        """The whole text, with its own line ends. This closes the file."""
        try:
            return "".join(self.lines())
        finally:
            self.close()

    def close(self) -> None:
        (self._text or self._stream).close()

    def _seekable(self) -> IO[bytes]:
        """A pipe can be read only once, so it is copied to a temporary file."""
        if self._stream.seekable() and self._stream.tell() == 0:
            return self._stream
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        with self._stream:
            shutil.copyfileobj(self._stream, copy)
        return copy
