"""Writing a file so that a failure leaves what was there."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from onnxbake.errors import OnnxbakeError


@contextmanager
def replacing(path: str | os.PathLike[str], error: type[OnnxbakeError]) -> Iterator[Path]:
    """Yields an empty file beside `path`, which takes its place if the block ends well.

    If it does not, the file is the caller's to remove or to keep. A link stays a link.
    """
    target = Path(os.path.realpath(path))
    with explained(path, error):
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise error(f"{path} is a folder: name the file to write")
        if target.exists() and not target.is_file():
            raise error(f"{path} is a device or a pipe: name a file to write")
        temporary = target.with_name(f"{target.name[:100]}.{secrets.token_hex(3)}.partial")
        temporary.touch(exist_ok=False)
    yield temporary
    with explained(path, error):
        with temporary.open("ab") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


@contextmanager
def explained(path: str | os.PathLike[str], error: type[OnnxbakeError]) -> Iterator[None]:
    """Report the system's errors in the block as failures to write `path`."""
    try:
        yield
    except OSError as cause:
        cure = "choose a folder that exists, is writable and has room"
        raise error(f"cannot write {path} ({cause.strerror}): {cure}") from cause
