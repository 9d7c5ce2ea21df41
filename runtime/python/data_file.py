"""Finding and checking the file that holds the weights of a bundle over 2 GB."""

import json
import os
from pathlib import Path
from typing import Any

from onnxbake.errors import BundleError

_TAIL = 2**14
_FIRST_KEY = b'"external_data": '


def peek(bundle: Path) -> dict[str, Any]:
    """The metadata about the data file, without loading the bundle: it is the last thing in it."""
    try:
        with bundle.open("rb") as file:
            file.seek(max(bundle.stat().st_size - _TAIL, 0))
            _, key, rest = file.read().rpartition(_FIRST_KEY)
        return dict(json.JSONDecoder().raw_decode("{" + (key + rest).decode("latin-1"))[0])
    except (OSError, ValueError):
        return {}


def files(bundle: Path) -> list[Path]:
    """The bundle, and its data file if it has one."""
    name = peek(bundle).get("external_data")
    return [bundle, beside_its_data(bundle).parent / name] if name else [bundle]


def beside_its_data(bundle: Path) -> Path:
    """The path to load: `bundle`, or the file that it links to if the data file is there."""
    facts = peek(bundle)
    if not (name := facts.get("external_data")):
        return bundle
    cure = "copy the two files of one bake together, or bake again"
    paths = [path for path in (bundle, bundle.resolve()) if (path.parent / name).is_file()]
    if not paths:
        raise BundleError(f"{bundle} needs {name} beside it, which is missing: {cure}")
    data, stamp = paths[0].parent / name, facts["external_data_stamp"].encode()
    try:
        with data.open("rb") as file:
            size, expected = file.seek(0, os.SEEK_END), facts["external_data_bytes"]
            file.seek(expected - len(stamp))
            ending = file.read(len(stamp) + 1)
    except OSError as error:
        problem = f"cannot read {data} ({error.strerror})"
        raise BundleError(f"{problem}: check its permissions") from error
    if size < expected:
        problem = f"is cut short or of another bake ({size:,} bytes instead of {expected:,})"
        raise BundleError(f"{data} {problem}: {cure}")
    if ending != stamp:
        raise BundleError(f"{data} belongs to another bake than {bundle}: {cure}")
    return paths[0]
