"""`Row`, which every format is read into, and `Writer`, the base of every format's writer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnxbake.scripts.records.delimited import TableRow

Fields = dict[str, Any]
"""One result, by output name."""


@dataclass(frozen=True)
class CutAnswer:
    """A constrained answer that is incomplete. It is never written where a whole one would be."""

    error: str
    partial: str


Outcome = Fields | CutAnswer


class Row(NamedTuple):
    """One text to run, with what is needed to report on it and to write it back."""

    place: str
    """Where it came from, such as `notes.txt:12`."""

    text: str = ""
    error: str | None = None
    record: dict[str, Any] = {}  # noqa: RUF012 (no record is ever changed)
    """The whole JSON object, the cells of a table's row by column name, or a plain text."""

    second: str | None = None
    """The task's second text input, such as the context of a question."""

    table_row: TableRow | None = None
    """The row as its table has it, so that it can be written back unchanged."""

    is_skipped: bool = False
    """True for a row that has no text. It keeps its place in the output, and is not run."""


class Writer:
    """Writes the rows of one run in one format, each as soon as it is ready."""

    formats: Sequence[str]
    """The values of `--format` that read what this class writes."""

    def write(self, row: Row, outcomes: Sequence[Outcome]) -> None:
        """Write a row with its results. A row that failed or was skipped has none."""
        raise NotImplementedError

    def finish(self) -> None:
        """Write what must follow the last row."""
