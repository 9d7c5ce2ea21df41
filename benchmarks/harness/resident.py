"""Reads a process's resident memory, on Linux.

It uses /proc, because the peak that `getrusage` gives includes that of the parent process.
"""

import re
from pathlib import Path


def megabytes(field: str, process: int | str = "self") -> float:
    """Returns a field of its status: `VmRSS` is the memory held now, and `VmHWM` its peak."""
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(kilobytes) * 1024 / 1e6
