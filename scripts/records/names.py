"""Matches and chooses the names of a table's columns and of a JSON object's fields."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from onnxbake.scripts.reporting import report

_MAX_LISTED_NAMES = 12
_MAX_LISTED_LENGTH = 40


@dataclass(frozen=True)
class SecondField:
    """The column or field of a task's second text input."""

    name: str
    input: str
    """The task's name for it, such as "context"."""

    flag: str
    """The flag that gives one text for all rows. With `-field`, it names this field."""

    may_be_missing: bool
    may_be_empty: bool


@dataclass(frozen=True)
class FieldNames:
    """The columns or fields that the model's input is read from."""

    text: str
    second: SecondField | None = None


def folded(name: str) -> str:
    """Returns a name without the differences that people ignore: letter case and spacing."""
    visible = unicodedata.normalize("NFKC", name).replace("\ufeff", "")
    return " ".join(visible.casefold().split())


def positions(wanted: str, names: Sequence[str]) -> list[int]:
    """Returns the indices of `wanted` in `names`. If there are none, it compares folded names."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if folded(name) == folded(wanted)]


def unused(wanted: str, taken: Collection[str]) -> str:
    """Returns `wanted`, or the first of `wanted_2`, `wanted_3` and so on that is not in `taken`.

    The names in `taken` must be folded.
    """
    if folded(wanted) not in taken:
        return wanted
    numbered = (f"{wanted}_{number}" for number in count(2))
    return next(name for name in numbered if folded(name) not in taken)


def names_for_results(wanted: Iterable[str], names: Iterable[str]) -> list[str]:
    """Returns names that the input does not use, with a warning for each that is not as wanted."""
    taken = set(map(folded, names))
    chosen = []
    for each in wanted:
        chosen.append(name := unused(each, taken))
        taken.add(folded(name))
        if name != each:
            problem = f"the input has {each!r} already, so the results are in {name!r}"
            report(f"warning: {problem}: to choose the name, give --output-field")
    return chosen


def listed(names: Iterable[str]) -> str:
    """Returns the names as a list for an error message, shortened if they are many or long."""
    shown = [repr(name[:_MAX_LISTED_LENGTH]) for name in names]
    return ", ".join(shown[:_MAX_LISTED_NAMES]) + (
        " and more" if len(shown) > _MAX_LISTED_NAMES else ""
    )
