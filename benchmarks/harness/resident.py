"""Reads this process's resident memory, on Linux.

It uses /proc, because the peak that `getrusage` gives includes that of the parent process.
"""

import re
from pathlib import Path


def megabytes(field: str) -> float:
    """Returns a field of /proc/self/status: `VmRSS` is the memory held now, `VmHWM` its peak."""
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6
