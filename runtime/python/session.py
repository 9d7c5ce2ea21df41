"""Opens a bundle in ONNX Runtime, and turns the runtime's errors into ours."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import onnxruntime

from onnxbake import out_of_memory
from onnxbake.data_file import beside_its_data, peek
from onnxbake.errors import BundleError, InputError, OnnxbakeError, one_line
from onnxbake.mapping import referring_to

FORMAT = 1
"""The bundle format that a bake writes, which is also the newest that this wrapper can read."""

METADATA_KEY = "onnxbake"

_FATAL_ONLY = 4
_MAX_THREADS = 1024
_PROVIDERS = ["CPUExecutionProvider"]
_EXTENSIONS_DOMAIN = "ai.onnx.contrib"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_FAILED_CHECK = re.compile(r"Name:'\[onnxbake: (.*?)\]")

_in_place = ContextVar("in_place", default=False)


@contextmanager
def weights_in_place() -> Iterator[None]:
    """Turns off the prepacking of weights for sessions that are opened in this block.

    Such a session runs more slowly, but makes no copy of the mapped weights.
    """
    token = _in_place.set(True)
    try:
        yield
    finally:
        _in_place.reset(token)


def open_session(
    path: str | os.PathLike[str], threads: int | None
) -> tuple[onnxruntime.InferenceSession, dict[str, Any]]:
    """Returns the session and the bundle's metadata."""
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= _MAX_THREADS):
        raise InputError(f"threads must be from 1 to {_MAX_THREADS}, not {threads!r}")
    cure = "make one with `onnxbake build MODEL -o FILE`"
    if not Path(path).is_file():
        raise BundleError(f"{path} is not a file: check the path, or {cure}")
    try:
        session = _load_file(beside_its_data(Path(path)), threads)
    except OnnxbakeError:
        raise
    except Exception as error:
        if out_of_memory.caused(error):
            raise out_of_memory.while_loading(path) from error
        message = f"{path} is no bundle, is damaged, or needs a newer onnxruntime"
        fallback = BundleError(f"{message}: {cure} ({one_line(error)})")
        raise failed_check(error) or fallback from error
    try:
        metadata = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        is_newer = metadata["format"] > FORMAT
    except (KeyError, TypeError, ValueError):
        raise BundleError(f"{path} is an ONNX model but no bundle: {cure}") from None
    if is_newer:
        formats = f"format {metadata['format']}, and this onnxbake reads up to {FORMAT}"
        raise BundleError(f"{path} is a bundle of the newer {formats}: upgrade onnxbake")
    return session, metadata


def _load_file(path: Path, threads: int | None) -> onnxruntime.InferenceSession:
    """Returns a session whose weights are memory-mapped, where that is possible.

    Two kinds of file go to ONNX Runtime by their path: a bundle with a data file, which it maps by
    itself, and a file that we cannot parse, which may be in another format that it knows.
    """
    real = path.resolve()
    model = None
    if not peek(path).get("external_data"):
        with suppress(ValueError, OSError):
            os.fspath(real).encode()  # Raises unless it is UTF-8, which ONNX Runtime needs.
            model = referring_to(real)
    return load(model, threads, real.parent) if model else load(os.fspath(path), threads)


def load(
    model: str | bytes, threads: int | None, folder: Path | None = None
) -> onnxruntime.InferenceSession:
    """Returns a session for a path or a serialized model, whose external data is in `folder`.

    onnxruntime-extensions is imported only if loading fails for lack of its operators.
    """
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY  # Errors are raised, so they need no log.
    options.intra_op_num_threads = threads or 0
    options.enable_mem_pattern = False  # This would keep a memory plan for every input shape.
    options.add_session_config_entry("session.disable_prepacking", str(int(_in_place.get())))
    if folder:
        options.add_session_config_entry(_DATA_FOLDER, os.fspath(folder))
    try:
        return onnxruntime.InferenceSession(model, options, _PROVIDERS)
    except Exception as error:
        if _EXTENSIONS_DOMAIN not in str(error):
            raise
    try:
        import onnxruntime_extensions
    except ImportError:
        needs = "a bundle baked with --tokenizer extensions needs that library"
        raise BundleError(f"{needs}: run `pip install onnxruntime-extensions`") from None
    options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    return onnxruntime.InferenceSession(model, options, _PROVIDERS)


def run_options() -> onnxruntime.RunOptions:
    options = onnxruntime.RunOptions()
    options.log_severity_level = _FATAL_ONLY
    return options


def failed_check(error: Exception) -> OnnxbakeError | None:
    """Returns the graph's own message as an `InputError`, if one of its checks caused `error`.

    A check is a node that is named after its message, and ONNX Runtime names the node that failed.
    """
    found = _FAILED_CHECK.search(str(error))
    return InputError(found[1]) if found else None
