"""Finding the verifier that compares a bundle with transformers."""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.sources import Source, find_checkpoint
from onnxbake.builders.tasks.comparison import Verifier
from onnxbake.builders.tasks.registry import task_of
from onnxbake.bundle import Bundle


def verifier_for(
    bundle: Bundle,
    model: str | None = None,
    adapter: str | None = None,
    tokenizer_from: str | None = None,
) -> Verifier:
    """Each argument replaces what the bake was given for it, such as a folder that has moved."""
    metadata, task = bundle.metadata, task_of(bundle)
    named = Source(metadata["model"], metadata["revision"])
    tuned = _source(metadata, "adapter", adapter)
    if model:
        # If the bake's model was the adapter, `model` stands for the adapter and its base.
        named, tuned = Source(model), None if tuned == named and not adapter else tuned
    else:
        named = _source(metadata, "base") or named
    tokenizer = _source(metadata, "tokenizer_from", tokenizer_from)
    checkpoint = find_checkpoint(named, tuned, tokenizer, needs_model=task.needs_model)
    return task.verifier(bundle, checkpoint)


def _source(metadata: Mapping[str, Any], key: str, given: str | None = None) -> Source | None:
    if given:
        return Source(given)
    return Source(**metadata[key]) if metadata.get(key) else None
