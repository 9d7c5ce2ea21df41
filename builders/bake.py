"""`onnxbake.bake`: from a checkpoint to a bundle that has been run once."""

import functools
import gc
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import ParamSpec, get_type_hints

from onnxbake.builders.checkpoint.adapters.fine_tune import FineTune
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.sources import Source, find_checkpoint
from onnxbake.builders.optimum.variants import refuse_overwriting
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.registry import task_for, task_named
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tasks.traits import traits_of
from onnxbake.builders.writing.metadata import describe
from onnxbake.builders.writing.portable import check_portable
from onnxbake.builders.writing.safe_files import writable
from onnxbake.builders.writing.save import save
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError, BundleError, InputError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.trace import model_graph

_Fields = ParamSpec("_Fields")

_OTHER_FORMATS = (".ort", ".data", ".safetensors", ".bin", ".json", ".model", ".spm", ".txt")
"""ONNX Runtime reads `.ort` as its own format. The others may belong to a bundle or a model."""


def _called_with_fields_of(
    options_class: Callable[_Fields, Options],
) -> Callable[[Callable[[Options], Path]], Callable[_Fields, Path]]:
    """Makes a function of one `Options` take that class's fields as its own arguments.

    Type checkers and editors see the fields through the `ParamSpec`, and `help` through the
    signature that is set here.
    """

    def decorate(function: Callable[[Options], Path]) -> Callable[_Fields, Path]:
        @functools.wraps(function)
        def with_fields(*arguments: _Fields.args, **keywords: _Fields.kwargs) -> Path:
            return function(options_class(*arguments, **keywords))

        types, fields = get_type_hints(options_class), inspect.signature(options_class).parameters
        parameters = [field.replace(annotation=types[name]) for name, field in fields.items()]
        vars(with_fields)["__signature__"] = inspect.Signature(parameters, return_annotation=Path)
        return with_fields

    return decorate


@_called_with_fields_of(Options)
def bake(options: Options) -> Path:
    """Bake `model`, a hub id or a folder, into the file `output`, and return its path.

    The options are those of `onnxbake build`, with `defaults` for `--set` and `chat=False` for
    `--no-chat` and its like. `progress` is called with a few words before each stage. With it,
    a terminal also shows a bar while the weights are written.

    On any failure, `output` is left as it was.
    A bundle over 2 GB keeps its weights in a second file, named `output` + `.data`. If other
    weights have that name, they are left, and the new file's name gets its checksum. The metadata
    has the name as `external_data`.
    """
    path, target = Path(options.output), _target(options.output)
    options.report(f"Reading {options.model}")
    checkpoint = checkpoint_to_bake(options)
    with _no_gc(), closing(checkpoint), _as_bake_errors():
        refuse_overwriting(checkpoint.folder, target)
        task = task_to_bake(checkpoint, options.task)
        task.check_options(options)
        with model_graph("onnxbake") as graph:
            task_metadata = task.build(checkpoint, options)
        task_metadata |= task.calling_facts((it.name or "" for it in graph.inputs), task_metadata)

        def try_out(written: Path) -> None:
            options.report("Running it once")
            if options.portable:
                check_portable(written)
            task.try_out(Bundle(written, checksum=False))

        options.report(f"Writing {path}")
        metadata = describe(checkpoint, options, task.name, task_metadata)
        save(graph, metadata, target, try_out, shows_progress=options.progress is not None)
    return path


def checkpoint_to_bake(options: Options) -> Checkpoint:
    """The model that the options name, with its adapter and its tokenizer."""
    checkpoint = find_checkpoint(
        Source(options.model, options.revision),
        None if options.adapter is None else Source(options.adapter),
        None if options.tokenizer_from is None else Source(options.tokenizer_from),
        needs_model=not options.task or task_named(options.task).needs_model,
    )
    if isinstance(checkpoint, FineTune):
        if options.variant:
            raise BakeError("an adapter cannot be merged into an export: drop --variant")
        options.report(f"Applying the adapter {checkpoint.adapter.name} to {checkpoint.base.name}")
    return checkpoint


def task_to_bake(checkpoint: Checkpoint, name: str | None) -> Task:
    """The task of that name, or without one, the task that fits the checkpoint."""
    return task_named(name) if name else task_for(traits_of(checkpoint))


def _target(output: str | os.PathLike[str]) -> Path:
    """The file to write, checked before any work is done."""
    if Path(output).suffix.lower() in _OTHER_FORMATS:
        raise BakeError(f"{Path(output)} is named like a file of another kind: end it in .onnx")
    target = writable(output, BakeError)
    if str(target).encode(errors="replace").decode() != str(target):
        raise BakeError(f"ONNX Runtime cannot open {str(target)!a}: choose a path in valid UTF-8")
    return target


@contextmanager
def _as_bake_errors() -> Iterator[None]:
    """Raises the errors of the graph code and of the trial run as a `BakeError` with advice."""
    try:
        yield
    except UnsupportedError as error:
        raise BakeError(f"{error} is not supported: {error.cure}") from error
    except InputError as error:
        cure = "change them with --set"
        raise BakeError(f"the baked defaults do not work ({error}): {cure}") from error
    except BundleError as error:
        raise BakeError(f"the bundle does not run, and was not kept: {error}") from error


@contextmanager
def _no_gc() -> Iterator[None]:
    """Pauses the garbage collector, which would take a sixth of the time and find little."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
