"""Writes files in such a way that a failure leaves the old ones intact.

New content goes to a `scratch` file in the same folder, which `replace` then renames over the
target.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onnxbake.errors import OnnxbakeError


def writable(path: str | os.PathLike[str], error: type[OnnxbakeError]) -> Path:
    """Check that `path` can be written, or raise `error`, and return the file to write.

    Symbolic links are resolved, so that writing replaces a link's target and keeps the link.
    """
    target = Path(os.path.realpath(path))
    with as_write_error(path, error):
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise error(f"{path} is a folder: name the file to write")
        if target.exists() and not target.is_file():
            raise error(f"{path} is a device or a pipe: name a file to write")
        with scratch(target) as trial:
            trial.touch(exist_ok=False)
    return target


def temporary_name(target: Path) -> Path:
    """Return a random temporary name in the folder of `target`."""
    return target.with_name(f"{target.name[:50]}.{secrets.token_hex(3)}.partial")


@contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """Yield a temporary name beside `target`, and remove any file of that name afterwards."""
    path = temporary_name(target)
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


def replace(target: Path, new: Path) -> None:
    """Flush `new` to disk, and atomically rename it to `target`."""
    _prepare_to_replace(new, like=target)
    new.replace(target)


def replace_with_companion(target: Path, new: Path, companion: Path, new_companion: Path) -> None:
    """Add a companion of `target`, such as a bundle's data file, and replace `target`, or neither.

    The name `companion` must be free.
    """
    _prepare_to_replace(new_companion, like=target)
    try:
        new_companion.replace(companion)
        replace(target, new)
    finally:
        if new.exists() and not new_companion.exists():  # Only the first rename succeeded.
            companion.unlink()


def _prepare_to_replace(new: Path, like: Path) -> None:
    """Flush `new` to disk, and give it the permissions of `like`, if that exists."""
    with new.open("ab") as stream:
        os.fsync(stream.fileno())
    if like.exists():
        shutil.copymode(like, new)


@contextmanager
def as_write_error(path: str | os.PathLike[str], error: type[OnnxbakeError]) -> Iterator[None]:
    """Turn an `OSError` in the `with` block into an `error` that names `path` and a cure."""
    try:
        yield
    except OSError as cause:
        cure = "choose a folder that exists, is writable and has room"
        raise error(f"cannot write {path} ({cause.strerror}): {cure}") from cause
