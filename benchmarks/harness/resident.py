"""This process's resident memory, on Linux. `getrusage` would count its parent's peak too."""

import re
from pathlib import Path


def megabytes(field: str) -> float:
    """`field` is `VmRSS` for what it holds now, or `VmHWM` for its peak."""
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6
