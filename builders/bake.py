"""`onnxbake.bake`: from a checkpoint to a bundle that has been run once."""

import gc
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.metadata import describe
from onnxbake.builders.options import Options
from onnxbake.builders.output import explained, replacing
from onnxbake.builders.tasks import generate, tokenize
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError, BundleError, InputError
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.text.edges import Io
from onnxbake.session import METADATA_KEY

_OTHER_FORMATS = (".ort", ".safetensors", ".bin", ".json", ".model", ".spm", ".txt")
"""ONNX Runtime reads `.ort` as its own format, and the others may be the checkpoint's files."""

_GREETING = "Hello, world."
_TASKS = {"generate": generate.build, "tokenize": tokenize.build}

_PROTOBUF_LIMIT = 2**31 - 2**24
"""What one ONNX file can hold, less room for the nodes."""


def bake(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    task: str | None = None,
    search: str = "contrib",
    tokenizer: str = "graph",
    io: Io = "both",
    precision: str = "fp32",
    expose: str | Collection[str] = "all",
    defaults: Mapping[str, Any] | None = None,
    preset: str | None = None,
    prefix: str | None = None,
    revision: str | None = None,
    progress: Callable[[str], object] | None = None,
) -> Path:
    """Bake `model`, a hub id or a folder, into the file `output`, and return its path.

    The options are those of `onnxbake build`, with `defaults` for `--set`. `progress` is called
    with a few words before each stage. On any failure, `output` is left as it was.
    """
    options = Options(
        task or "generate", search, tokenizer, precision, io, expose, defaults or {}, preset, prefix
    )
    report, path = progress or (lambda _: None), Path(output)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise BakeError(f"{path} is named like a file of another kind: end it in .onnx")
    with replacing(output, BakeError) as temporary, _removed_on_failure(temporary), _no_gc():
        report(f"Reading {model}")
        checkpoint = Checkpoint.find(os.fspath(model), revision)
        try:
            with model_graph("onnxbake") as graph:
                of_task = _TASKS[options.task](checkpoint, options, report)
            report(f"Writing {path}")
            content = _serialize(graph, describe(checkpoint, options, of_task))
            with explained(path, BakeError):
                temporary.write_bytes(content)
            del content
            report("Running it once")
            _try_out(Bundle(temporary))
        except UnsupportedError as error:
            raise BakeError(f"{error} is not supported: use a checkpoint without it") from error
        except InputError as error:
            cure = "change them with --set"
            raise BakeError(f"the baked defaults do not work ({error}): {cure}") from error
        except BundleError as error:
            raise BakeError(f"the bundle does not run, and was not kept: {error}") from error
    return path


@contextmanager
def _removed_on_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        path.unlink(missing_ok=True)
        raise


@contextmanager
def _no_gc() -> Iterator[None]:
    """Tracing makes many objects and little garbage, so collecting would take a sixth of it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _serialize(graph: ir.Graph, metadata: Mapping[str, Any]) -> bytes:
    tensors = (value.const_value for value in graph.initializers.values())
    size = sum(tensor.nbytes for tensor in tensors if tensor is not None)
    if size > _PROTOBUF_LIMIT:
        problem = f"the bundle would have {size / 1e9:.1f} GB, and one ONNX file holds 2"
        raise BakeError(f"{problem}: use a smaller model")
    proto = to_proto(graph)
    onnx.helper.set_model_props(proto, {METADATA_KEY: json.dumps(metadata)})
    return proto.SerializeToString()


def _try_out(bundle: Bundle) -> None:
    """An empty batch meets every check of the defaults. A text then meets the model."""
    if bundle.metadata["task"] == "tokenize":
        bundle.tokenize(_GREETING)
        return
    bundle.run([])
    brief = {"max_new_tokens": 4} if "max_new_tokens" in bundle.parameters else {}
    bundle.run(_GREETING, cancellation=None, **brief)
