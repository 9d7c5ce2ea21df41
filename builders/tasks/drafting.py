"""What the tasks that take `--draft` share: finding that model, and judging whether it pays."""

from dataclasses import replace
from math import prod

from onnxbake.builders.checkpoint.adapters.fine_tune import has_tokenizer_files
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.sources import Source, find_checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.description.transformer import Transformer, weights_of
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.search.loop.drafters.draft_model import Draft
from onnxbake.graphs.search.loop.drafters.drafter import Costs

DRAFT_PRECISION = "int4"
OTHER_DRAFT = "give --draft a smaller model of the same family"

_TOKEN_COSTS = {"fp32": 0.08, "int8": 0.08, "int4": 0.19}
"""What one more token adds to a step's time. It is more at int4, which waits less for memory."""

_BLOCK_BYTES = 3e6
"""Running the small nodes of one block takes as long as reading so many bytes of weights."""


def costs_of(layers: Layers, options: Options) -> Costs:
    return Costs(_TOKEN_COSTS[_as_run(options.precision, options)], layers.filled_count)


def find_draft(source: SourceTokenizer, options: Options) -> Checkpoint:
    """Return the checkpoint that `--draft` names. `source` is the large model's tokenizer."""
    assert options.draft is not None
    options.report(f"Reading the draft model {options.draft}")
    checkpoint = find_checkpoint(Source(options.draft))
    if not has_tokenizer_files(checkpoint.tokenizer_source):  # `--tokenizer-from` serves it too.
        checkpoint = replace(checkpoint, tokenizer_from=source.checkpoint.tokenizer_from)
    return checkpoint


def refuse_other_vocabulary(target: SourceTokenizer, draft: SourceTokenizer) -> None:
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
            difference = f"id {number} is {theirs.get(number)!r}, and not {ours.get(number)!r}"
            cause = f"{draft.checkpoint.name} has another vocabulary than the model ({difference})"
            raise BakeError(f"{cause}: {OTHER_DRAFT}")


def refuse_slow(draft: Draft, costs: Costs, name: str) -> None:
    if not draft.can_pay(costs):
        cause = f"{name} would take {draft.step_cost:.0%} of the model's time"
        raise BakeError(f"{cause}, too much to gain any: give --draft a smaller model, or drop it")


def step_cost(draft: Transformer, target: Transformer, options: Options) -> float:
    """Estimate the time of the draft model's step, as a share of the target's, from their bytes."""

    def step_bytes(model: Transformer, precision: str) -> float:
        blocks = model.decoder.blocks
        count = sum(prod(weight.shape) for weight in weights_of([*blocks, model.head]))
        bits = PRECISIONS[_as_run(precision, options)].matrices
        return count * bits / 8 + len(blocks) * _BLOCK_BYTES

    return step_bytes(draft, DRAFT_PRECISION) / step_bytes(target, options.precision)


def _as_run(precision: str, options: Options) -> str:
    """A portable bundle expands int4 weights to 8 bits as it loads, and so runs as at int8."""
    return "int8" if options.portable and precision == "int4" else precision
