"""Prints results as Markdown tables, one row as soon as it is measured."""

from collections.abc import Iterable


def print_head(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def out_of(successes: Iterable[bool]) -> str:
    """Returns a cell such as "7 of 8"."""
    successes = list(successes)
    return f"{sum(successes)} of {len(successes)}"
