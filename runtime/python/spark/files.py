"""Sends a bundle from Spark's driver to its executors, and opens it there."""

import functools
import hashlib
import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from pyspark import SparkContext, SparkFiles

from onnxbake.bundle import Bundle
from onnxbake.errors import BundleError
from onnxbake.opening import data_file

_SESSIONS_KEPT = 2
_sending = threading.Lock()


@dataclass(frozen=True)
class SentBundle:
    """What an executor needs to find a bundle among Spark's files."""

    name: str
    """The file's name in Spark. It is a hash of the contents, as Spark never replaces a file."""

    data_name: str | None
    """The name by which the bundle refers to its data file, which is sent as `name` + `.data`."""


def send(context: SparkContext, bundle: Path) -> SentBundle:
    """Adds the bundle and its data file to Spark's files, unless they are there already.

    Executors fetch them only when a job runs, and by then the originals may have changed. So Spark
    gets copies, in a folder that it removes by itself.
    """
    paths = data_file.files(bundle)
    with bundle.open("rb") as file:  # This hash covers the data file too, through its stamp.
        name = f"onnxbake-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.onnx"
    folder = Path(SparkFiles.getRootDirectory())
    with _sending:
        for source, copy in zip(paths, [folder / name, folder / f"{name}.data"], strict=False):
            if not any(added.endswith(copy.name) for added in context.listFiles):
                _copy(source, copy)
                context.addFile(str(copy))
    return SentBundle(name, paths[1].name if len(paths) > 1 else None)


@functools.lru_cache(_SESSIONS_KEPT)
def receive(sent: SentBundle, threads: int) -> Bundle:
    """Opens the bundle on an executor. The cache lets one session serve a worker's many tasks."""
    bundle = Path(SparkFiles.get(sent.name)).resolve()
    if sent.data_name is None:
        return Bundle(bundle, threads=threads)
    data = Path(SparkFiles.get(f"{sent.name}.data")).resolve()
    with tempfile.TemporaryDirectory(dir=bundle.parent, ignore_cleanup_errors=True) as folder:
        _link(bundle, Path(folder, sent.name))
        _link(data, Path(folder, sent.data_name))
        return Bundle(Path(folder, sent.name), threads=threads)


def _link(source: Path, target: Path) -> None:
    """Makes a hard link or a copy. ONNX Runtime refuses a symbolic link that leaves the folder."""
    try:
        target.hardlink_to(source)
    except OSError:
        _copy(source, target)


def _copy(source: Path, target: Path) -> None:
    try:
        shutil.copyfile(source, target)
    except OSError as error:
        problem = f"cannot copy {source} to {target.parent} ({error.strerror})"
        raise BundleError(f"{problem}: make room there, or set spark.local.dir") from error
