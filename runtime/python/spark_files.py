"""Sending a bundle from Spark's driver to its executors, and opening it there."""

import functools
import hashlib
import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from pyspark import SparkContext, SparkFiles

from onnxbake import data_file
from onnxbake.bundle import Bundle
from onnxbake.errors import BundleError

_SESSIONS_KEPT = 2
_sending = threading.Lock()


@dataclass(frozen=True)
class Shipment:
    name: str
    """Spark holds one file of each name for good, so this one comes from the contents."""

    data_name: str | None
    """What the bundle calls its data file. That travels as `name` with `.data` added."""


def send(context: SparkContext, bundle: Path) -> Shipment:
    """Executors fetch files late, so they get a copy, in a folder that Spark removes."""
    files = data_file.files(bundle)
    with bundle.open("rb") as file:  # It holds the stamp of its data file.
        name = f"onnxbake-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.onnx"
    folder = Path(SparkFiles.getRootDirectory())
    with _sending:
        for source, copy in zip(files, [folder / name, folder / f"{name}.data"], strict=False):
            if not any(sent.endswith(copy.name) for sent in context.listFiles):
                _copy(source, copy)
                context.addFile(str(copy))
    return Shipment(name, files[1].name if len(files) > 1 else None)


@functools.lru_cache(_SESSIONS_KEPT)
def receive(shipment: Shipment, threads: int) -> Bundle:
    """Spark reuses its Python workers, so a session serves many tasks."""
    bundle = Path(SparkFiles.get(shipment.name)).resolve()
    if shipment.data_name is None:
        return Bundle(bundle, threads=threads)
    data = Path(SparkFiles.get(f"{shipment.name}.data")).resolve()
    with tempfile.TemporaryDirectory(dir=bundle.parent, ignore_cleanup_errors=True) as folder:
        _link(bundle, Path(folder, shipment.name))
        _link(data, Path(folder, shipment.data_name))
        return Bundle(Path(folder, shipment.name), threads=threads)


def _link(source: Path, target: Path) -> None:
    """ONNX Runtime refuses a symbolic link that leads out of the bundle's folder."""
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
