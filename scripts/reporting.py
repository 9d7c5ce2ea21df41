"""Messages and progress bars for the person who runs a command.

tqdm is slow to import and to write through, so it is used only once there is a bar.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TextIO, TypeVar

_Item = TypeVar("_Item")


def report(message: str) -> None:
    """Print a line on standard error without breaking a progress bar."""
    with clear_of_bars(sys.stderr):
        sys.stderr.write(f"onnxbake: {message}\n")


def with_progress(items: Iterable[_Item], unit: str) -> Iterable[_Item]:
    """Returns the items. If they take over a second, a terminal gets a bar that counts them."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, unit=unit, delay=1)


@contextmanager
def progress_bar(total: float, unit: str) -> Iterator[Callable[[float], object]]:
    """Yields a function that moves a bar to a place. Only a terminal gets the bar."""
    if not sys.stderr.isatty():
        yield lambda place: None
        return
    from tqdm import tqdm

    with tqdm(total=round(total) or None, unit=unit, leave=False) as bar:
        yield lambda place: bar.update(round(place) - bar.n)


def clear_of_bars(stream: TextIO) -> AbstractContextManager[object]:
    """Returns a block in which any progress bar makes way for what is written to `stream`."""
    tqdm = sys.modules.get("tqdm")
    return tqdm.tqdm.external_write_mode(stream) if tqdm else nullcontext()
