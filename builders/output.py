"""Writing a file so that a failure leaves what was there."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from onnxbake.errors import BakeError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields an empty file beside `path`, and renames it to `path` if the block ends well."""
    if path.is_dir():
        raise BakeError(
            f"{path} is a folder: name the file to write, such as {path / 'model.onnx'}"
        )
    target = path.resolve()
    temporary = target.with_name(f".onnxbake-{secrets.token_hex(4)}.tmp")
    with _explained(path):
        temporary.touch(exist_ok=False)
    try:
        yield temporary
        with _explained(path):
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write(temporary: Path, content: bytes, path: Path) -> None:
    """Write the file that is to become `path`, all the way to the disk."""
    with _explained(path), temporary.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = "choose a folder that exists, is writable and has room"
        raise BakeError(f"cannot write {path} ({error.strerror}): {cure}") from error
