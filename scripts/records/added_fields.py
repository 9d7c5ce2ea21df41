"""`AddedFields`, which adds results to JSON records without replacing any field of theirs."""

from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.formulas import as_inert_json
from onnxbake.scripts.records.names import folded, names_for_results, unused
from onnxbake.scripts.records.plain_text import json_line
from onnxbake.scripts.records.row import CutAnswer, Fields, Outcome, Row
from onnxbake.scripts.reporting import report


class AddedFields:
    """Gives each field of a result a name that no record of the input has.

    `keys` are the input's names, as far as they are known before the run. Those of a pipe are not.
    If one of its records has a name that is in use, the results move to another from there on.
    With `inert`, a spreadsheet finds no formula in a record.
    """

    def __init__(self, columns: Columns, keys: set[str], every_output: bool, inert: bool) -> None:
        self._shown, self._every_output, self._inert = columns.names, every_output, inert
        names = names_for_results(self._shown.values(), keys)
        self._names = dict(zip(self._shown, names, strict=True))
        self._taken = set(map(folded, [*keys, *names]))

    def record(self, row: Row, outcome: Outcome | None) -> str:
        """Returns the row's JSON with one outcome added. A failed or skipped row has none."""
        own = set(map(folded, row.record))
        self._taken |= own
        added = self._fields(row, outcome)
        for field in added:
            if field not in self._names or folded(self._names[field]) in own:
                self._choose_name(field, row)
        line = json_line(row.record | {self._names[field]: it for field, it in added.items()})
        return as_inert_json(line) if self._inert else line

    def _fields(self, row: Row, outcome: Outcome | None) -> Fields:
        if isinstance(outcome, CutAnswer):
            return {"error": f"{row.place}: {outcome.error}", "partial": outcome.partial}
        if outcome is None:
            error = {"error": f"{row.place}: {row.error}"}
            return error if row.error else dict.fromkeys(self._shown)
        shown = {field: outcome[field] for field in self._shown}
        return shown | outcome if self._every_output else shown

    def _choose_name(self, field: str, row: Row) -> None:
        wanted = self._shown.get(field, field)
        self._names[field] = name = unused(wanted, self._taken)
        self._taken.add(folded(name))
        if name != wanted:
            moved = f"from here on, the new one is in {name!r}"
            report(f"warning: {row.place}: there is a field {wanted!r} already, so {moved}")
