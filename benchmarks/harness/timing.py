"""Times several calls against each other."""

import statistics
import time
from collections.abc import Callable, Mapping

_FEWEST_TURNS = 3


def measure(
    calls: Mapping[str, Callable[[], object]], repeats: int, pause_seconds: float = 0
) -> dict[str, list[float]]:
    """Returns the milliseconds of each repeat of each call, by the call's name.

    The calls take turns, so that a change in the machine's load affects them alike. A pause before
    each call lets the idle threads of the previous one stop spinning.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            time.sleep(pause_seconds)
            start = time.perf_counter()
            call()
            times[name].append((time.perf_counter() - start) * 1000)
    return times


def take_turns(
    first: Callable[[], object], second: Callable[[], object], seconds: float
) -> tuple[list[float], list[float]]:
    """Returns the milliseconds of two calls that alternate for so long, after as long a warm-up."""
    for fewest in (1, _FEWEST_TURNS):
        times: tuple[list[float], list[float]] = [], []
        end = time.perf_counter() + seconds
        while len(times[0]) < fewest or time.perf_counter() < end:
            for call, own in zip((first, second), times, strict=True):
                start = time.perf_counter()
                call()
                own.append((time.perf_counter() - start) * 1000)
    return times


def median_and_range(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} ({min(times):.0f} to {max(times):.0f})"
