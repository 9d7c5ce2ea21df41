"""Each engine's memory, and its time to cancel: `python scripts/benchmark_memory.py`, on Linux.

Each figure comes from a process of its own, which holds nothing but the bundle.
"""

import argparse
import ctypes
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import onnxbake
from onnxbake.scripts.resident import megabytes
from onnxbake.scripts.timing import ARTICLE
from onnxbake.scripts.workloads import T5

_WORDS = ARTICLE.split()
_LENGTHS = (64, 320, 640)


def held(path: Path) -> str:
    """The MB that an open bundle takes, once the allocator has given back what loading freed."""
    before = megabytes("VmRSS")
    bundle = onnxbake.Bundle(path)
    bundle.run("a", max_new_tokens=1)
    ctypes.CDLL(None).malloc_trim(0)
    return f"{megabytes('VmRSS') - before:.0f}"


def over_calls(path: Path) -> str:
    """Resident MB after 100 and after 1,000 calls, whose lengths, rows and beams vary."""
    bundle, resident = onnxbake.Bundle(path), []
    for n in range(1000):
        texts = [" ".join(_WORDS[n % 200 :][: 1 + n % 7])] * (1 + n % 2)
        bundle.run(texts, num_beams=1 + n % 3, max_new_tokens=1 + n % 4)
        resident.append(megabytes("VmRSS"))
    return f"{resident[99]:.0f}, {resident[-1]:.0f}"


def growth(length: int, path: Path) -> str:
    """The most MB that one call with 4 beams adds."""
    bundle = onnxbake.Bundle(path)
    bundle.run("a", num_beams=4, max_new_tokens=1)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of loading.
    before = megabytes("VmRSS")
    bundle.run("a", num_beams=4, max_new_tokens=length, min_new_tokens=length)
    return f"{megabytes('VmHWM') - before:.0f}"


def cancelling(path: Path) -> str:
    """The most milliseconds from `cancel` until a long call returns, in five tries."""
    bundle, delays = onnxbake.Bundle(path), []
    for seconds in (0.5, 0.6, 0.7, 0.8, 0.9):
        cancellation, due = onnxbake.Cancellation(), time.perf_counter() + seconds
        threading.Timer(seconds, cancellation.cancel).start()
        with suppress(onnxbake.CancelledError):
            bundle.run("a", cancellation=cancellation, num_beams=4, min_new_tokens=1000)
        delays.append(time.perf_counter() - due)
    return f"{max(delays) * 1000:.0f}"


_MEASURES: dict[str, Callable[[Path], str]] = {
    "MB held": held,
    "MB after 100 and 1,000 calls": over_calls,
    **{f"MB added by {length} tokens": partial(growth, length) for length in _LENGTHS},
    "ms to cancel": cancelling,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=T5)
    model, context = parser.parse_args().model, multiprocessing.get_context("spawn")
    print(f"| Engine | File, MB | {' | '.join(_MEASURES)} |\n{'|---' * (len(_MEASURES) + 2)}|")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        for engine in ("contrib", "loop"):
            path = onnxbake.bake(model, Path(folder) / "bundle.onnx", search=engine)
            cells = [pool.submit(measure, path).result() for measure in _MEASURES.values()]
            print(f"| {engine} | {path.stat().st_size / 1e6:.0f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
