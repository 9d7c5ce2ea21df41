"""Writes vectors as one array in NumPy's `.npy` format."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.lib.format import write_array_header_1_0

from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.output import OutputFile
from onnxbake.scripts.records.row import Outcome, Row, Writer
from onnxbake.scripts.reporting import report

_FLOAT32 = "<f4"


class NpyWriter(Writer):
    """Writes a row of the array for each row of the input. One that has no vector is all NaN.

    No vector is kept in memory. The header is updated after each row, so that the file of a run
    that was cut short loads too.
    """

    formats = ("npy",)

    def __init__(self, output: OutputFile, columns: Columns, size: int) -> None:
        self._output, self._columns, self._size = output, columns, size
        self._count = 0
        self._missing = 0
        self._first_missing = ""

    def write(self, row: Row, outcomes: Sequence[Outcome]) -> None:
        if row.is_skipped and not row.record and not (row.table_row and row.table_row.cells):
            return  # To pandas, an empty line is no row of a table or of JSON Lines.
        if not outcomes:
            self._missing += 1
            self._first_missing = self._first_missing or row.place
        vector = next(self._columns.rows(outcomes))[0] if outcomes else np.full(self._size, np.nan)
        self._count += 1
        self._output.add_bytes([np.asarray(vector, _FLOAT32).tobytes()], header=self._header())

    def finish(self) -> None:
        if self._missing:
            which = f"{self._missing} of {self._count}, first at {self._first_missing}"
            report(f"warning: a row that is empty or failed is NaN in the array ({which})")

    def _header(self) -> bytes:
        """NumPy pads a header so that its length does not depend on the number of rows."""
        header = io.BytesIO()
        shape = self._count, self._size
        write_array_header_1_0(header, {"descr": _FLOAT32, "fortran_order": False, "shape": shape})
        return header.getvalue()
