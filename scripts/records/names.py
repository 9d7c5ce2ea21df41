"""Matches and chooses the names of a table's columns and of a JSON object's fields."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from onnxbake.scripts.reporting import report

_MAX_LISTED_NAMES = 12
_MAX_LISTED_LENGTH = 40


@dataclass(frozen=True)
class FieldNames:
    """The columns or fields that the model's input is read from."""

    text: str
    context: str | None = None
    """`None` unless the texts are questions."""

    has_shared_context: bool = False
    """Whether the command line gives a context for the rows that have none."""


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


def name_for_results(wanted: str, names: Iterable[str]) -> str:
    """Returns a name that the input does not use, with a warning if that is not `wanted`."""
    name = unused(wanted, set(map(folded, names)))
    if name != wanted:
        cure = "to choose the name, give --output-field"
        report(f"warning: the input has {wanted!r} already, so the results are in {name!r}: {cure}")
    return name


def listed(names: Iterable[str]) -> str:
    """Returns the names as a list for an error message, shortened if they are many or long."""
    shown = [repr(name[:_MAX_LISTED_LENGTH]) for name in names]
    return ", ".join(shown[:_MAX_LISTED_NAMES]) + (
        " and more" if len(shown) > _MAX_LISTED_NAMES else ""
    )
