"""The names of a table's columns and of a JSON object's fields."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from onnxbake.scripts.reporting import report

_MOST_LISTED = 12
_LONGEST_LISTED = 40


@dataclass(frozen=True)
class FieldNames:
    """The columns or fields that the model's input is read from."""

    text: str
    context: str | None = None
    """`None` unless the texts are questions."""

    has_shared_context: bool = False
    """Whether the command line gives a context for the rows that have none."""


def folded(name: str) -> str:
    """A name without what people do not see as a difference: letter case and spacing."""
    visible = unicodedata.normalize("NFKC", name).replace("\ufeff", "")
    return " ".join(visible.casefold().split())


def positions(wanted: str, names: Sequence[str]) -> list[int]:
    """Where `names` has exactly this name or, if it has not, this name in another spelling."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if folded(name) == folded(wanted)]


def unused(wanted: str, taken: Collection[str]) -> str:
    """`wanted`, or the first of `wanted_2`, `wanted_3` and so on that is not among `taken`.

    The names in `taken` must be folded.
    """
    if folded(wanted) not in taken:
        return wanted
    numbered = (f"{wanted}_{number}" for number in count(2))
    return next(name for name in numbered if folded(name) not in taken)


def name_for_results(wanted: str, names: Iterable[str]) -> str:
    """A name that replaces none of the input's. The user is told if it is not the wanted one."""
    name = unused(wanted, set(map(folded, names)))
    if name != wanted:
        cure = "to choose the name, give --output-field"
        report(f"warning: the input has {wanted!r} already, so the results are in {name!r}: {cure}")
    return name


def listed(names: Iterable[str]) -> str:
    """Names for an error message, which stays short whatever they are."""
    shown = [repr(name[:_LONGEST_LISTED]) for name in names]
    return ", ".join(shown[:_MOST_LISTED]) + (" and more" if len(shown) > _MOST_LISTED else "")
