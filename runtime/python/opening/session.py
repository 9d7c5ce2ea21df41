"""Opens a bundle in ONNX Runtime, and turns the runtime's errors into ours."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import onnxruntime

from onnxbake.errors import BundleError, InputError, OnnxbakeError
from onnxbake.opening.bundle_file import BundleFile, as_opening_error
from onnxbake.opening.known_faults import refuse_known_faults
from onnxbake.opening.mapping import referring_to
from onnxbake.opening.metadata import METADATA_KEY, parsed_metadata

_FATAL_ONLY = 4
_MAX_THREADS = 1024
_PROVIDERS = ["CPUExecutionProvider"]
"""The graph's checks of its inputs hold only on this one, so a caller cannot choose another."""

_EXTENSIONS_DOMAIN = "ai.onnx.contrib"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_LEAVES_FOLDER = "escapes model directory"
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
    """Returns the session and the bundle's metadata. `path` is checked, unless a `BundleFile`."""
    if threads is not None and not (isinstance(threads, int) and 1 <= threads <= _MAX_THREADS):
        raise InputError(f"threads must be from 1 to {_MAX_THREADS}, not {threads!r}")
    file = path if isinstance(path, BundleFile) else BundleFile(path)
    with as_opening_error(file.path):
        if file.metadata:
            refuse_known_faults(file.path, file.metadata)
        try:
            session = _load_file(file, threads)
        except Exception as error:
            if refused := failed_check(error):
                raise refused from error
            if file.data and file.data.path.is_symlink() and _LEAVES_FOLDER in str(error):
                problem = f"ONNX Runtime refuses {file.data.path}, a link to another folder"
                raise BundleError(f"{problem}: put a copy or a hard link there") from error
            raise
        file.check_loaded()
    if file.metadata:
        return session, file.metadata
    text = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
    metadata = parsed_metadata(file.path, text)
    refuse_known_faults(file.path, metadata)
    return session, metadata


def _load_file(file: BundleFile, threads: int | None) -> onnxruntime.InferenceSession:
    """Returns a session whose weights are copied, or memory-mapped where that is possible.

    Given a path, ONNX Runtime copies what is in that file, and maps what is in a data file.
    """
    real = file.path.resolve()
    model = None
    if file.is_mapped and file.metadata and not file.data:
        with suppress(ValueError, OSError):
            os.fspath(real).encode()  # Raises unless it is UTF-8, which ONNX Runtime needs.
            model = referring_to(real)
    return load(model, threads, real.parent) if model else load(os.fspath(file), threads)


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
