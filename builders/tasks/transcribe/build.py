"""Building a bundle that transcribes speech, from a Whisper checkpoint."""

from dataclasses import asdict
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tasks.transcribe.defaults import read_defaults, read_settings
from onnxbake.builders.tasks.transcribe.model import load_model, load_speculation
from onnxbake.builders.tasks.transcribe.tokens import language_names, special_tokens
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs import limits
from onnxbake.graphs.audio.log_mel import HOP_LENGTH
from onnxbake.graphs.audio.parameters import AUDIO_PARAMETERS, RATE
from onnxbake.graphs.models.transformer.models import as_model
from onnxbake.graphs.search.loop.engine import LoopEngine
from onnxbake.graphs.tasks.transcribe.graph import trace
from onnxbake.graphs.tasks.transcribe.window import Transcription


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    _refuse_options(options)
    loaded = load_model(checkpoint, options, options.precision)
    config, model = loaded.config, as_model(loaded.transformer, loaded.layers)
    source, settings = SourceTokenizer.load(checkpoint), read_settings(checkpoint)
    tokens = special_tokens(settings, source, model.vocab_size)
    defaults = read_defaults(settings, options.defaults or {}, tokens, model)
    speculation, speculation_metadata = load_speculation(loaded, source, options)
    options.report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options, decodes=True)

    options.report("Building the graph")
    parts = Transcription(
        model=model,
        window_frames=config.window_frames,
        bins=config.num_mel_bins,
        tokenizer=tokenizer,
        engine=LoopEngine(speculation),
        tokens=tokens,
        language_names=language_names(tokens),
        defaults=defaults.parameters,
        fixed=defaults.fixed,
        openings=defaults.openings,
    )
    exposed = {*task.exposed(options), *AUDIO_PARAMETERS}
    trace(parts, options.text_io, exposed, streams="stream" in options.feature_names)
    return {
        "engine": "loop",
        "precision": options.precision,
        "shortlist": loaded.layers.shortlist,
        **speculation_metadata,
        "multilingual": bool(tokens.languages),
        "languages": tokens.codes,
        "mel_bins": config.num_mel_bins,
        "window_seconds": config.window_frames * HOP_LENGTH / RATE,
        "defaults": {
            **defaults.parameters,
            **asdict(defaults.openings),
            "early_stopping": defaults.fixed.early_stopping,
        },
        "options": {"set": defaults.chosen},
        "limits": {
            "positions": model.max_positions,
            "audio_seconds": limits.AUDIO_HOURS * 3600,
            "audio_samples": limits.AUDIO_SAMPLES,
        },
    }


def _refuse_options(options: Options) -> None:
    if others := [name for name in options.feature_names if name != "stream"]:
        raise BakeError(f"the task transcribe has no feature {others[0]}: use only --with stream")
    if options.search == "contrib":
        raise BakeError("--search contrib cannot go from window to window: drop --search")
    if options.source_lang:
        raise BakeError("--source-lang is for text: name the spoken one with --set language=CODE")
