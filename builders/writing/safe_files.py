"""Writing a file so that a failure leaves what was there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onnxbake.errors import OnnxbakeError


def writable(path: str | os.PathLike[str], error: type[OnnxbakeError]) -> Path:
    """The file to write for `path`, once it is known that it can be. A link stays a link."""
    target = Path(os.path.realpath(path))
    with explained(path, error):
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise error(f"{path} is a folder: name the file to write")
        if target.exists() and not target.is_file():
            raise error(f"{path} is a device or a pipe: name a file to write")
        with scratch(target) as trial:
            trial.touch(exist_ok=False)
    return target


def beside(target: Path, suffix: str = "partial") -> Path:
    """An unused name in the folder of `target`."""
    return target.with_name(f"{target.name[:50]}.{secrets.token_hex(3)}.{suffix}")


@contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """An unused name beside `target`. Any file of that name is removed after the block."""
    path = beside(target)
    try:
        yield path
    finally:
        with suppress(OSError):
            path.unlink()


def replace(target: Path, new: Path) -> None:
    _settle(new, like=target)
    new.replace(target)


def replace_pair(target: Path, new: Path, companion: Path, new_companion: Path | None) -> None:
    """Replace two files that belong together, or neither. `None` removes the companion."""
    for file in filter(None, (new, new_companion)):
        _settle(file, like=target)
    old = beside(companion, "old")
    try:
        with suppress(FileNotFoundError):
            companion.replace(old)
        if new_companion:
            new_companion.replace(companion)
        new.replace(target)
    finally:
        if not new.exists():
            old.unlink(missing_ok=True)
        elif os.path.lexists(old):
            old.replace(companion)
        elif new_companion and not new_companion.exists():
            companion.unlink()


def _settle(new: Path, like: Path) -> None:
    """Get `new` onto the disk, with the permissions of the file that it replaces."""
    with new.open("ab") as stream:
        os.fsync(stream.fileno())
    if like.exists():
        shutil.copymode(like, new)


@contextmanager
def explained(path: str | os.PathLike[str], error: type[OnnxbakeError]) -> Iterator[None]:
    """Report the system's errors in the block as failures to write `path`."""
    try:
        yield
    except OSError as cause:
        cure = "choose a folder that exists, is writable and has room"
        raise error(f"cannot write {path} ({cause.strerror}): {cure}") from cause
