"""Finding the verifier that compares a bundle with transformers."""

import os
from pathlib import Path, PureWindowsPath

from onnxbake.builders.checkpoint.sources import Source, find_checkpoint
from onnxbake.builders.tasks.comparison import Verifier
from onnxbake.builders.tasks.registry import task_of
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError


def verifier_for(
    bundle: Bundle,
    model: str | None = None,
    adapter: str | None = None,
    tokenizer_from: str | None = None,
) -> Verifier:
    """Each argument says where a source of the bake is, which a bundle records only by name."""
    metadata, task = bundle.metadata, task_of(bundle)
    baked = Source(metadata["model"], metadata["revision"])
    tuned, base, tokenizer = (
        Source(**metadata[key]) if metadata[key] else None
        for key in ("adapter", "base", "tokenizer_from")
    )

    def locate(recorded: Source | None, given: str | None, flag: str) -> Source | None:
        return Source(given) if given else recorded and _located(recorded, bundle, flag)

    tokenizer = locate(tokenizer, tokenizer_from, "--tokenizer-from")
    if tuned != baked:
        named = Source(model) if model else _located(baked, bundle, "--model")
        tuned = locate(tuned, adapter, "--adapter")
    elif model:  # The bake's model was the adapter, so `model` stands for it and its base.
        named, tuned = Source(model), locate(None, adapter, "--adapter")
    else:
        tuned = Source(adapter) if adapter else _located(baked, bundle, "--model")
        found = _find(base, bundle) if base and base != baked else None
        named, tuned = (found, tuned) if found else (tuned, None)  # An adapter names its own base.
    checkpoint = find_checkpoint(named, tuned, tokenizer, needs_model=task.needs_model)
    return task.verifier(bundle, checkpoint)


def _located(recorded: Source, bundle: Bundle, flag: str) -> Source:
    if found := _find(recorded, bundle):
        return found
    problem = f"the bundle was baked from the folder {recorded.model}"
    places = "which is neither in the working directory nor beside the bundle"
    raise InputError(f"{problem}, {places}: give its path with {flag}")


def _find(recorded: Source, bundle: Bundle) -> Source | None:
    """Only a source from the hub has a revision. Any other is a folder, whatever its name.

    A bundle baked before 0.3.0 has the folder's full path, which is tried first.
    """
    if recorded.revision is not None:
        return recorded
    path = Path(recorded.model)
    name = PureWindowsPath(path).name  # This splits at either kind of slash.
    places = [Path.cwd(), bundle._path.parent, bundle._path.resolve().parent]
    folders = [path] if path.is_absolute() else []
    folders += [place / name for place in places]
    folders += [place for place in places if place.name == name]  # We may be inside it.
    # Unlike `Path.is_dir`, this does not raise for a path in another user's home.
    return next(map(Source, filter(os.path.isdir, folders)), None)
