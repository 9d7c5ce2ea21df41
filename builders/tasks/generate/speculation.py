"""What a bundle speculates with: the costs of its precision, and the model that `--draft` names."""

from typing import Any, NamedTuple

from onnxbake.builders.checkpoint.config import name_architecture, read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.sources import Source, recorded
from onnxbake.builders.families import family_for
from onnxbake.builders.families.shared_keys import refuse_altered
from onnxbake.builders.options import Options
from onnxbake.builders.tasks import drafting
from onnxbake.builders.tasks.generate.model import Loaded, load_transformer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.models.transformer.models import as_draft_model
from onnxbake.graphs.search.loop.drafters.draft_model import Draft
from onnxbake.graphs.search.loop.drafters.speculation import Speculation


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
    costs = drafting.costs_of(target.layers, options)
    if not options.draft:
        return Speculating(Speculation(costs), {"speculation": True, "draft": None})

    checkpoint = drafting.find_draft(source, options)
    draft = _load_draft(checkpoint, target, source, options)
    drafting.refuse_slow(draft, costs, checkpoint.name)
    metadata = {"speculation": True, "draft": recorded(checkpoint)}
    return Speculating(Speculation(costs, draft), metadata)


def _load_draft(
    checkpoint: Checkpoint, target: Loaded, source: SourceTokenizer, options: Options
) -> Draft:
    name, config = checkpoint.name, read_config(checkpoint)
    cure = drafting.OTHER_DRAFT
    if family_for(config) is None:
        raise BakeError(f"{name_architecture(config)} of {name} cannot draft: {cure}")
    refuse_altered(config)
    drafting.refuse_other_vocabulary(source, SourceTokenizer.load(checkpoint))
    transformer, layers = load_transformer(
        checkpoint, options, drafting.DRAFT_PRECISION, prefix="draft."
    )
    model = as_draft_model(transformer, layers)
    if model.decoder_only != target.model.decoder_only:
        has = "no" if model.decoder_only else "an"
        raise BakeError(f"{name} has {has} encoder, unlike the model: {cure}")
    if not model.supports_drafts:
        raise BakeError(f"{name} has recurrent layers, which cannot take back a token: {cure}")
    assert target.transformer is not None
    return Draft(model, drafting.step_cost(transformer, target.transformer, options))
