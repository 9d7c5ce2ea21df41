"""Prints what each interface adds to a raw call, and whether that is within the limit."""

from collections.abc import Iterable
from statistics import median

from benchmarks.harness.tables import out_of, print_head, print_row
from benchmarks.interfaces.cases import Pair

_LIMIT_SHARE, _LIMIT_MILLISECONDS = 0.1, 0.1


def added_milliseconds(pair: Pair) -> float:
    """Each call is compared with the raw one before it, which cancels a drift in the load."""
    return median(wrapped - raw for raw, wrapped in zip(pair.raw, pair.wrapped, strict=True))


def is_within_limit(pair: Pair) -> bool:
    return added_milliseconds(pair) <= max(_LIMIT_SHARE * median(pair.raw), _LIMIT_MILLISECONDS)


def print_pairs(pairs: Iterable[Pair]) -> None:
    print_head("Interface", "Case", "Raw, ms", "Added, ms", "Added", "Within the limit")
    verdicts = []
    for pair in pairs:
        raw, added = median(pair.raw), added_milliseconds(pair)
        verdicts.append(is_within_limit(pair))
        cells = f"{raw:.3f}", f"{added:.3f}", f"{added / raw:.0%}", "yes" if verdicts[-1] else "NO"
        print_row(pair.interface, pair.case.name, *cells)
    limit = f"{_LIMIT_SHARE:.0%} or {_LIMIT_MILLISECONDS} ms, whichever is more"
    print(f"\n{out_of(verdicts)} add at most {limit}.")
