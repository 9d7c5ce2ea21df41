"""Loading a Whisper checkpoint, and any smaller one that drafts for it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from onnxbake.builders.checkpoint.config import (
    architectures,
    from_json,
    name_architecture,
    read_config,
)
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.sources import recorded
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import Family, whisper
from onnxbake.builders.families.shared_keys import refuse_altered
from onnxbake.builders.options import Options
from onnxbake.builders.tasks import drafting
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.audio.log_mel import HOP_LENGTH, N_FFT
from onnxbake.graphs.audio.parameters import RATE
from onnxbake.graphs.description.transformer import Transformer, weights_of, with_name_prefix
from onnxbake.graphs.layers.choice import speech_layers_for
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.models.transformer.models import as_draft_model
from onnxbake.graphs.search.loop.drafters.draft_model import Draft
from onnxbake.graphs.search.loop.drafters.speculation import Speculation

_FAMILY = Family(whisper.describe, (whisper.ARCHITECTURE,))


class Loaded(NamedTuple):
    config: whisper.Config
    transformer: Transformer
    layers: Layers


def load_model(checkpoint: Checkpoint, options: Options, precision: str) -> Loaded:
    config_json = read_config(checkpoint)
    is_whisper = config_json.get("model_type") == whisper.MODEL_TYPE
    if not is_whisper or set(architectures(config_json)) - {whisper.ARCHITECTURE}:
        problem = f"{name_architecture(config_json)} is not supported for the task transcribe"
        raise BakeError(f"{problem}: use a checkpoint of {whisper.ARCHITECTURE}")
    refuse_altered(config_json)
    config = from_json(whisper.Config, config_json)
    _refuse_other_features(checkpoint, config)
    weights = Weights(checkpoint)
    transformer = _FAMILY(config_json, weights)
    weights.check()
    # A shortlist needs more precise rows than those that pick it, which portable int4 lacks.
    shortlist = options.shortlist and not (precision == "int4" and options.portable)
    layers = speech_layers_for(precision, portable=options.portable, shortlist=shortlist)
    return Loaded(config, transformer, layers)


def _refuse_other_features(checkpoint: Checkpoint, config: whisper.Config) -> None:
    """The graph computes the features that Whisper was trained on, so the files must name those."""
    expected = {
        "sampling_rate": RATE,
        "hop_length": HOP_LENGTH,
        "n_fft": N_FFT,
        "feature_size": config.num_mel_bins,
        "chunk_length": config.window_frames * HOP_LENGTH / RATE,
        "dither": 0,
        "padding_value": 0,
        "padding_side": "right",
    }
    for file in filter(checkpoint.fetched, ("preprocessor_config.json", "processor_config.json")):
        found = checkpoint.json(file)
        found = found.get("feature_extractor") or found
        for name, value in expected.items():
            if found.get(name) not in (None, value):
                problem = f"{name}={found[name]} in {file} is not supported for this model"
                raise BakeError(f"{problem}: it must be {value}")


def load_speculation(
    target: Loaded, source: SourceTokenizer, options: Options
) -> tuple[Speculation | None, dict[str, Any]]:
    """Return how the bundle drafts, and the metadata of that.

    Speech repeats itself too rarely for prompt lookup alone to pay, so it takes a draft model.
    """
    if not options.draft:
        return None, {"speculation": False, "draft": None}
    checkpoint = drafting.find_draft(source, options)
    config, transformer, layers = load_model(checkpoint, options, drafting.DRAFT_PRECISION)
    for key in ("num_mel_bins", "max_source_positions", "vocab_size"):
        if (found := getattr(config, key)) != (wanted := getattr(target.config, key)):
            cause = f"{checkpoint.name} has {key}={found}, and the model has {wanted}"
            raise BakeError(f"{cause}: {drafting.OTHER_DRAFT}")
    drafting.refuse_other_vocabulary(source, SourceTokenizer.load(checkpoint))
    transformer = _sharing_encoder(with_name_prefix(transformer, "draft."), target.transformer)
    draft = Draft(
        as_draft_model(transformer, layers),
        drafting.step_cost(transformer, target.transformer, options),
        start=lambda model, features, _: model.start(features),
    )
    costs = drafting.costs_of(target.layers, options)
    drafting.refuse_slow(draft, costs, checkpoint.name)
    return Speculation(costs, draft), {"speculation": True, "draft": recorded(checkpoint)}


def _sharing_encoder(draft: Transformer, target: Transformer) -> Transformer:
    """A distilled model has its teacher's encoder, which is then stored and run only once.

    That needs only the same weights by name, as the tracer shares equal nodes.
    """
    ours, theirs = (
        list(weights_of([it.encoder, *it.frame_convolutions])) for it in (draft, target)
    )
    if len(ours) == len(theirs) and all(
        np.array_equal(one.read(), other.read()) for one, other in zip(ours, theirs, strict=True)
    ):
        return replace(draft, encoder=target.encoder, frame_convolutions=target.frame_convolutions)
    return draft
