"""Reads a process's resident memory, on Linux.

It uses /proc, because the peak that `getrusage` gives includes that of the parent process.
"""

import re
from collections.abc import Callable
from pathlib import Path


def megabytes(field: str, process: int | str = "self") -> float:
    """Returns a field of its status: `VmRSS` is the memory held now, and `VmHWM` its peak."""
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def added_peak(call: Callable[[], object]) -> float:
    """Returns by how many MB the call raises this process's memory, at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak, which loading has raised.
    before = megabytes("VmRSS")
    call()
    return megabytes("VmHWM") - before
