"""Putting together what a bake reads: a model, any adapter, and any tokenizer from elsewhere."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from onnxbake.builders.checkpoint.adapters.base import base_of, refuse_unusable
from onnxbake.builders.checkpoint.adapters.fine_tune import FineTune, has_tokenizer_files
from onnxbake.builders.checkpoint.adapters.settings import ADAPTER_CONFIG, PeftSettings
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.errors import BakeError


class Source(NamedTuple):
    """A hub id or a folder, as a user or a bundle's metadata names it."""

    model: str | os.PathLike[str]
    revision: str | None = None

    def find(self) -> Checkpoint:
        return Checkpoint.find(os.fspath(self.model), self.revision)


def find_checkpoint(
    model: Source,
    adapter: Source | None = None,
    tokenizer: Source | None = None,
    *,
    needs_model: bool = True,
) -> Checkpoint:
    """The checkpoint to bake or to verify with. No weights are downloaded yet.

    `model` may itself be an adapter. Unless the task `needs_model`, an adapter that has a tokenizer
    is then read like any other folder, whatever its kind and its base.
    """
    named, tokenizer_from = model.find(), tokenizer.find() if tokenizer else None
    if adapter is None:
        is_enough = not needs_model and (tokenizer or has_tokenizer_files(named))
        if is_enough or not named.fetched(ADAPTER_CONFIG):
            return replace(named, tokenizer_from=tokenizer_from)
        tuned, settings = named, PeftSettings.read(named)
        base = base_of(tuned, settings)
    else:
        tuned = adapter.find()
        if not tuned.fetched(ADAPTER_CONFIG):
            cure = "give --adapter the folder or the hub id that peft saved the adapter in"
            raise BakeError(f"{tuned.name} has no {ADAPTER_CONFIG}: {cure}")
        settings = PeftSettings.read(tuned)
        base = named = _at_trained_revision(named, model, settings)
    refuse_unusable(base, tuned)
    return FineTune(
        named.name,
        base.folder,
        named.revision,
        tokenizer_from=tokenizer_from,
        base=base,
        adapter=tuned,
        settings=settings,
    )


def describe_sources(checkpoint: Checkpoint) -> dict[str, Any]:
    """Where each part came from, for the metadata. An entry has the fields of a `Source`."""
    parts = {"adapter": None, "base": None, "tokenizer_from": checkpoint.tokenizer_from}
    if isinstance(checkpoint, FineTune):
        parts |= {"adapter": checkpoint.adapter, "base": checkpoint.base}
    return {key: it and recorded(it) for key, it in parts.items()}


def recorded(checkpoint: Checkpoint) -> dict[str, Any]:
    """A hub id with its revision, or a folder's name alone: a bundle ships to other people."""
    name = checkpoint.name if checkpoint.revision else Path(checkpoint.name).name
    return Source(name, checkpoint.revision)._asdict()


def _at_trained_revision(base: Checkpoint, given: Source, settings: PeftSettings) -> Checkpoint:
    """If the user names the adapter's own base and no revision, the adapter's revision counts."""
    is_own = base.revision and base.name == settings.values.get("base_model_name_or_path")
    if is_own and given.revision is None and (revision := settings.values.get("revision")):
        return Checkpoint.find(base.name, revision)
    return base
