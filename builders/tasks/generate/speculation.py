"""What a bundle speculates with: the costs of its precision, and the model that `--draft` names."""

from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from onnxbake.builders.checkpoint.adapters.fine_tune import has_tokenizer_files
from onnxbake.builders.checkpoint.config import name_architecture, read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.sources import Source, find_checkpoint, recorded
from onnxbake.builders.families import family_for
from onnxbake.builders.families.shared_keys import refuse_altered
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.model import Loaded, load_transformer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.description.transformer import Transformer, weights_of
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.models.transformer.models import as_draft_model
from onnxbake.graphs.search.loop.drafters.draft_model import Draft
from onnxbake.graphs.search.loop.drafters.drafter import Costs
from onnxbake.graphs.search.loop.drafters.speculation import Speculation

_TOKEN_COSTS = {"fp32": 0.08, "int8": 0.08, "int4": 0.19}
"""What one more token adds to a step's time. It is more at int4, which waits less for memory."""

_DRAFT_PRECISION = "int4"

_BLOCK_BYTES = 3e6
"""Running the small nodes of one block takes as long as reading so many bytes of weights."""


class Speculating(NamedTuple):
    speculation: Speculation | None
    metadata: dict[str, Any]


def refuse_conflicts(options: Options) -> None:
    """Refuse a `--draft` that is missing, or that other options rule out, before any work."""
    if options.draft and options.search == "contrib":
        raise BakeError("--search contrib cannot check the tokens of --draft: drop --search")
    if options.draft and not options.speculation:
        raise BakeError("--draft is a way to speculate: drop it, or drop --no-speculation")
    if options.draft:  # A mistyped name should not wait for the large model's calibration.
        Source(options.draft).find()


def load_speculation(
    target: Loaded, source: SourceTokenizer, options: Options, search: str
) -> Speculating:
    """Return how the bundle of the model `target` and its tokenizer `source` drafts, if it does."""
    if options.draft and not target.model.supports_drafts:
        cause = "a model with recurrent layers, or from an Optimum export, cannot check drafts"
        raise BakeError(f"{cause}: drop --draft")
    if not (search == "loop" and target.model.supports_drafts and options.speculation):
        return Speculating(None, {"speculation": False, "draft": None})
    assert target.layers is not None
    costs = Costs(_TOKEN_COSTS[_as_run(options.precision, options)], target.layers.filled_count)
    if not options.draft:
        return Speculating(Speculation(costs), {"speculation": True, "draft": None})

    options.report(f"Reading the draft model {options.draft}")
    checkpoint = find_checkpoint(Source(options.draft))
    if not has_tokenizer_files(checkpoint.tokenizer_source):  # `--tokenizer-from` serves it too.
        checkpoint = replace(checkpoint, tokenizer_from=source.checkpoint.tokenizer_from)
    draft = _load_draft(checkpoint, target, source, options)
    if not draft.can_pay(costs):
        cause = f"{checkpoint.name} would take {draft.step_cost:.0%} of the model's time"
        raise BakeError(f"{cause}, too much to gain any: give --draft a smaller model, or drop it")
    metadata = {"speculation": True, "draft": recorded(checkpoint)}
    return Speculating(Speculation(costs, draft), metadata)


def _load_draft(
    checkpoint: Checkpoint, target: Loaded, source: SourceTokenizer, options: Options
) -> Draft:
    name, config = checkpoint.name, read_config(checkpoint)
    cure = "give --draft a smaller model of the same family"
    if family_for(config) is None:
        raise BakeError(f"{name_architecture(config)} of {name} cannot draft: {cure}")
    refuse_altered(config)
    if difference := _first_difference(source, SourceTokenizer.load(checkpoint)):
        raise BakeError(f"{name} has another vocabulary than the model ({difference}): {cure}")
    transformer, layers = load_transformer(checkpoint, options, _DRAFT_PRECISION, prefix="draft.")
    model = as_draft_model(transformer, layers)
    if model.decoder_only != target.model.decoder_only:
        has = "no" if model.decoder_only else "an"
        raise BakeError(f"{name} has {has} encoder, unlike the model: {cure}")
    if not model.supports_drafts:
        raise BakeError(f"{name} has recurrent layers, which cannot take back a token: {cure}")
    assert target.transformer is not None
    return Draft(model, step_cost(transformer, target.transformer, options))


def _first_difference(target: SourceTokenizer, draft: SourceTokenizer) -> str | None:
    """Compare the tokens that each tokenizer was trained with.

    Added tokens may differ, as between a chat model and its base. That only costs a few guesses.
    """
    ours, theirs = (
        {number: token for token, number in it.reference.get_vocab().items()}
        for it in (target, draft)
    )
    added = {*target.reference.added_tokens_decoder, *draft.reference.added_tokens_decoder}
    for number in sorted({*ours, *theirs} - added):
        if ours.get(number) != theirs.get(number):
            return f"id {number} is {theirs.get(number)!r}, and not {ours.get(number)!r}"
    return None


def step_cost(draft: Transformer, target: Transformer, options: Options) -> float:
    """Estimate the time of the draft model's step, as a share of the target's, from their bytes."""

    def step_bytes(model: Transformer, precision: str) -> float:
        blocks = model.decoder.blocks
        count = sum(prod(weight.shape) for weight in weights_of([*blocks, model.head]))
        bits = PRECISIONS[_as_run(precision, options)].matrices
        return count * bits / 8 + len(blocks) * _BLOCK_BYTES

    return step_bytes(draft, _DRAFT_PRECISION) / step_bytes(target, options.precision)


def _as_run(precision: str, options: Options) -> str:
    """A portable bundle expands int4 weights to 8 bits as it loads, and so runs as at int8."""
    return "int8" if options.portable and precision == "int4" else precision
