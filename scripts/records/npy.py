"""Writes vectors as one array in NumPy's `.npy` format."""

import os
from typing import TextIO

import numpy as np
from numpy.lib.format import write_array_header_1_0

from onnxbake.scripts.records.row import Fields, Row, Writer
from onnxbake.scripts.reporting import report

_FLOAT32 = "<f4"


class NpyWriter(Writer):
    """Writes a row of the array for each row of the input. One that has no vector is all NaN.

    No vector is kept in memory. The header is updated after each row, so that the file of a run
    that was cut short loads too.
    """

    formats = ("npy",)

    def __init__(self, stream: TextIO, output: str, size: int) -> None:
        super().__init__(stream)
        self._output, self._size = output, size
        self._count = 0
        self._missing = 0
        self._first_missing = ""

    def write(self, row: Row, results: list[Fields]) -> None:
        if row.table_row is not None and not row.table_row.cells:
            return  # An empty line is no row of a table, to `csv.DictReader` or to pandas.
        if not results:
            self._missing += 1
            self._first_missing = self._first_missing or row.place
        vector = results[0][self._output] if results else np.full(self._size, np.nan)
        if self._count == 0:
            self._write_header()
        self._stream.buffer.write(np.asarray(vector, _FLOAT32).tobytes())
        self._count += 1
        self._write_header()

    def finish(self) -> None:
        self._write_header()
        if self._missing:
            which = f"{self._missing} of {self._count}, first at {self._first_missing}"
            report(f"warning: a row that is empty or failed is NaN in the array ({which})")

    def _write_header(self) -> None:
        """NumPy pads a header so that its length does not depend on the number of rows."""
        file = self._stream.buffer
        file.seek(0)
        shape = self._count, self._size
        write_array_header_1_0(file, {"descr": _FLOAT32, "fortran_order": False, "shape": shape})
        file.seek(0, os.SEEK_END)
