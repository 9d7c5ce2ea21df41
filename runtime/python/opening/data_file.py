"""Finds and checks the data file, which holds the weights of a bundle over 2 GB.

The bundle's metadata has the data file's name, its size, and a stamp that is also the file's last
bytes. The stamp shows whether the two files come from the same bake.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onnxbake.errors import BundleError
from onnxbake.opening.metadata import stored_text


def peek(bundle: Path) -> dict[str, Any]:
    """Returns the stored metadata, unchecked. It is empty if the file is missing or no bundle."""
    try:
        return dict(json.loads(stored_text(bundle) or "{}"))
    except (BundleError, OSError, ValueError):
        return {}


def files(bundle: Path) -> list[Path]:
    """Returns the path of the bundle, and that of its data file if it has one."""
    metadata = peek(bundle)
    name = metadata.get("external_data")
    return [bundle, beside_its_data(bundle, metadata).parent / name] if name else [bundle]


def beside_its_data(bundle: Path, metadata: Mapping[str, Any]) -> Path:
    """Checks the data file's size and stamp, and returns the path from which to load the bundle.

    That is `bundle` itself, unless it is a symbolic link and the data file is beside its target.
    """
    name = metadata["external_data"]
    cure = "download or copy the two files of one bake again, into one folder"
    paths = [path for path in (bundle, bundle.resolve()) if (path.parent / name).is_file()]
    if not paths:
        raise BundleError(f"{bundle} needs {name} beside it, which is missing: {cure}")
    data = paths[0].parent / name
    stamp = metadata["external_data_stamp"].encode()
    expected = metadata["external_data_bytes"]
    try:
        with data.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(expected - len(stamp))
            ending = file.read(len(stamp) + 1)
    except OSError as error:
        problem = f"cannot read {data} ({error.strerror})"
        raise BundleError(f"{problem}: check its permissions") from error
    if size < expected:
        problem = f"is cut short or of another bake ({size:,} bytes instead of {expected:,})"
        raise BundleError(f"{data} {problem}: {cure}")
    if ending != stamp:
        raise BundleError(f"{data} is damaged, or belongs to another bake than {bundle}: {cure}")
    return paths[0]
