"""Runs a bundle in such a way that Ctrl-C stops it at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from onnxbake.calling.cancellation import Cancellation

Output = TypeVar("Output")


def run_interruptibly(work: Callable[[Cancellation], Output]) -> Output:
    """Returns what `work` does. If a signal handler raises, it is cancelled and waited for.

    Python handles no signal during a call of ONNX Runtime, so the work gets a thread of its own.
    """
    cancellation = Cancellation()
    with ThreadPoolExecutor(1) as worker:
        try:
            return worker.submit(work, cancellation).result()
        finally:
            cancellation.cancel()
