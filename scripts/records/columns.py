"""`Columns`, which says what the writers show of a result, and under which names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from onnxbake.builders.tasks.task import Task
from onnxbake.scripts.records.row import CutAnswer, Outcome


@dataclass(frozen=True)
class Columns:
    """The fields of a result that are written."""

    names: Mapping[str, str]
    """The name that each field has in the output. The main one is first."""

    entries: str | None = None
    """An output that is a list. If one is named, the fields are those of each of its entries."""

    @staticmethod
    def of(task: Task, chosen: str | None) -> "Columns":
        """Returns the outputs that the task shows. `chosen` is the value of `--output-field`."""
        outputs = task.main_output, *task.side_outputs
        return Columns(_renamed({name: name for name in outputs}, chosen))

    @staticmethod
    def of_table(task: Task, chosen: str | None) -> "Columns":
        """As `of`, except that the entries of a list get a row each if the task says so."""
        if not task.entry_columns:
            return Columns.of(task, chosen)
        return Columns(_renamed(task.entry_columns, chosen), task.main_output)

    def rows(self, outcomes: Sequence[Outcome]) -> Iterator[list[object]]:
        """Yields the values of each row that is written for one text. A cut answer has none."""
        for outcome in outcomes:
            if isinstance(outcome, CutAnswer):
                yield []
                continue
            for entry in outcome[self.entries] if self.entries else [outcome]:
                yield [entry[field] for field in self.names]


def _renamed(names: Mapping[str, str], chosen: str | None) -> Mapping[str, str]:
    """Gives the first field the `chosen` name, and the others that name as a prefix."""
    if not chosen:
        return names
    first, *others = names
    return {first: chosen} | {field: f"{chosen}_{names[field]}" for field in others}
