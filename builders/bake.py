"""`onnxbake.bake`: from a checkpoint to a bundle that has been run once."""

import gc
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.optimum.variants import refuse_overwriting
from onnxbake.builders.options import Options
from onnxbake.builders.tasks import TASKS, task_of
from onnxbake.builders.writing.metadata import describe
from onnxbake.builders.writing.portable import check_portable
from onnxbake.builders.writing.safe_files import writable
from onnxbake.builders.writing.save import save
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError, BundleError, InputError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.text.io import Io

_OTHER_FORMATS = (".ort", ".safetensors", ".bin", ".json", ".model", ".spm", ".txt")
"""ONNX Runtime reads `.ort` as its own format, and the others may be the checkpoint's files."""


def bake(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    task: str | None = None,
    search: str | None = None,
    tokenizer: str = "graph",
    io: Io | None = None,
    portable: bool = False,
    precision: str = "fp32",
    shortlist: bool = True,
    speculation: bool = True,
    expose: str | Collection[str] = "all",
    defaults: Mapping[str, Any] | None = None,
    preset: str | None = None,
    prefix: str | None = None,
    system: str | None = None,
    chat: bool = True,
    source_lang: str | None = None,
    target_lang: str | None = None,
    variant: str | None = None,
    revision: str | None = None,
    progress: Callable[[str], object] | None = None,
) -> Path:
    """Bake `model`, a hub id or a folder, into the file `output`, and return its path.

    The options are those of `onnxbake build`, with `defaults` for `--set` and `chat=False` for
    `--no-chat` and its like. `progress` is called with a few words before each stage.

    On any failure, `output` is left as it was.
    A bundle over 2 GB keeps its weights in a second file, named `output` + `.data`.
    """
    report, path = progress or (lambda _: None), Path(output)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise BakeError(f"{path} is named like a file of another kind: end it in .onnx")
    target = writable(output, BakeError)
    if str(target).encode(errors="replace").decode() != str(target):
        raise BakeError(f"ONNX Runtime cannot open {str(target)!a}: choose a path in valid UTF-8")

    def try_out(written: Path) -> None:
        report("Running it once")
        if portable:
            check_portable(written)
        TASKS[options.task].try_out(Bundle(written))

    with _no_gc(), ExitStack() as cleanup:
        report(f"Reading {model}")
        checkpoint = Checkpoint.find(os.fspath(model), revision)
        cleanup.callback(checkpoint.close)
        refuse_overwriting(checkpoint.folder, target)
        options = Options(
            task=task or task_of(checkpoint),
            search=search or ("loop" if portable else None),
            tokenizer=tokenizer,
            precision=precision,
            shortlist=shortlist,
            speculation=speculation,
            io=io or ("bytes" if portable else "both"),
            portable=portable,
            expose=expose,
            defaults=defaults or {},
            preset=preset,
            prefix=prefix,
            system=system,
            chat=chat,
            source_lang=source_lang,
            target_lang=target_lang,
            variant=variant,
        )
        try:
            with model_graph("onnxbake") as graph:
                of_task = TASKS[options.task].build(checkpoint, options, report)
            report(f"Writing {path}")
            save(graph, describe(checkpoint, options, of_task), target, try_out)
        except UnsupportedError as error:
            raise BakeError(f"{error} is not supported: use a checkpoint without it") from error
        except InputError as error:
            cure = "change them with --set"
            raise BakeError(f"the baked defaults do not work ({error}): {cure}") from error
        except BundleError as error:
            raise BakeError(f"the bundle does not run, and was not kept: {error}") from error
    return path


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
