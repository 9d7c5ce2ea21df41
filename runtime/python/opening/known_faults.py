"""Refuses a bundle on a version of ONNX Runtime, or a processor, where it is known to go wrong.

`known_faults.json` is the table that all wrappers read. A row applies if, for each key of its
`when`, the fact of that name is in the list.
"""

import functools
import json
import pkgutil
import platform
from collections.abc import Mapping
from typing import Any

import onnxruntime

from onnxbake.errors import BundleError

_PROCESSORS = {
    **dict.fromkeys(["x86_64", "amd64", "x86", "i386", "i686"], "x86"),
    **dict.fromkeys(["aarch64", "arm64"], "arm64"),
}


def refuse_known_faults(path: object, metadata: Mapping[str, Any]) -> None:
    """Raises the first row of the table that applies to this bundle in this process."""
    baker, runtime = metadata["versions"]["onnxbake"], onnxruntime.__version__
    processor = _PROCESSORS.get(platform.machine().lower(), "other")
    facts = {
        **metadata,
        "baked_by": _major_and_minor(baker),
        "runtime": _major_and_minor(runtime),
        "processor": processor,
        # This wrapper gives a caller no way to turn these off.
        "prepacking": True,
        "optimizations": True,
    }
    for row in _table():
        if all(facts.get(key) in values for key, values in row["when"].items()):
            bundle = f"{path}, baked at {metadata['precision']} by onnxbake {baker}"
            fault = f"{row['fault']} on ONNX Runtime {runtime} on {processor}"
            raise BundleError(f"{bundle}, {fault}: {row['cure']}")


@functools.cache
def _table() -> list[dict[str, Any]]:
    return list(json.loads(pkgutil.get_data("onnxbake.opening", "known_faults.json") or b""))


def _major_and_minor(version: str) -> str:
    return ".".join(version.split(".")[:2])
