"""Chooses the name of a data file, so that a bake never replaces the weights of another bundle.

A bundle may be renamed or copied, and its data file linked to from any folder. So no search can
show that a data file is no longer needed, and a bake leaves each one as it is.
"""

import filecmp
import itertools
import os
from pathlib import Path

from onnxbake.errors import warn


def data_path_for(target: Path, new_data: Path, crc32: str) -> Path:
    """Return the first name that is free, or whose file already has the content of `new_data`."""
    numbered = (f".{crc32}-{number}" for number in itertools.count(2))
    paths = (_beside(target, mark) for mark in itertools.chain(["", f".{crc32}"], numbered))
    return next(it for it in paths if not os.path.lexists(it) or _has_content_of(it, new_data))


def warn_of_kept_files(target: Path, earlier_name: str | None, data_path: Path | None) -> None:
    """Name the data files that the new bundle at `target` does not use, since they are large.

    `earlier_name` is that of the replaced bundle's data file, and `data_path` is the new bundle's.
    """
    earlier = {target.parent / earlier_name} if earlier_name else set()
    usual = {_beside(target)} if data_path else set()
    now = f"keeps its weights in {data_path.name}" if data_path else "needs no data file"
    for path in sorted((earlier | usual) - {data_path}):
        if path.is_file():
            cause = f"{path} is left, as a renamed or copied bundle may need it"
            warn(f"{target.name} {now}, and {cause}: delete it if none does")


def _beside(target: Path, mark: str = "") -> Path:
    return target.with_name(f"{target.name}{mark}.data")


def _has_content_of(path: Path, new_data: Path) -> bool:
    """A symbolic link does not count: ONNX Runtime refuses one that leaves the folder."""
    return path.is_file() and not path.is_symlink() and filecmp.cmp(path, new_data, shallow=False)
