"""Text generation: a checkpoint's model, tokenizer and settings, put together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.defaults import read_defaults
from onnxbake.builders.models import load_model
from onnxbake.builders.options import Options
from onnxbake.builders.prompting import prompter_for, read_chat
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError
from onnxbake.graphs import limits
from onnxbake.graphs.generation import Generation
from onnxbake.graphs.search.contrib.engine import ContribEngine
from onnxbake.graphs.search.engine import Engine
from onnxbake.graphs.search.loop.engine import LoopEngine


def build(
    checkpoint: Checkpoint, options: Options, report: Callable[[str], object]
) -> dict[str, Any]:
    """Trace the task into the current graph, and return its part of the metadata."""
    model, of_model = load_model(checkpoint, options)
    source = SourceTokenizer.load(checkpoint, options.source_lang)
    defaults, chat = read_defaults(source, options, model), read_chat(source, options)
    report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options)
    prompter = prompter_for(source, tokenizer, defaults.prefix, chat, options.system)

    report("Building the graph")
    # Rounding magnifies the last-bit differences between a step of one token and one of several.
    may_speculate = options.search == "loop" and options.precision == "fp32" and model.reads_ahead
    speculates = may_speculate and options.speculation
    engine: Engine = LoopEngine(speculates) if options.search == "loop" else ContribEngine()
    generation = Generation(model, prompter, engine, defaults.parameters, defaults.fixed)
    generation.trace(options.io, options.exposed)
    return {
        "engine": options.search,
        **of_model,
        "speculation": speculates,
        "prefix": defaults.prefix,
        "chat": chat and {"system": options.system, **asdict(chat)},
        "target_lang": options.target_lang,
        "defaults": {**defaults.parameters, **asdict(defaults.fixed)},
        "limits": {
            "positions": model.max_positions,
            "input_tokens": limits.INPUT_TOKENS,
            "rows_input_tokens": limits.BATCH_TOKENS,
            "rows_input_tokens_squared": limits.INPUT_TOKENS**2,
            "rows_beams_tokens": limits.WORK,
        },
    }


def try_out(bundle: Bundle) -> None:
    """An empty batch meets every check of the defaults. A text then meets the model."""
    bundle.run([])
    brief = {"max_new_tokens": 4} if "max_new_tokens" in bundle.parameters else {}
    ((result, *_),) = bundle.run("Hello, world.", cancellation=None, **brief)
    if not leaves_room(result.input_ids, bundle.metadata["defaults"]):
        raise InputError(
            f"max_length counts the prompt, and a short one has {len(result.input_ids)} tokens"
        )


def leaves_room(ids: Sequence[int], defaults: Mapping[str, Any]) -> bool:
    """Whether a call with this prompt gets by with the baked length limit."""
    counts_prompt = defaults["decoder_start_token_id"] is None and "max_new_tokens" not in defaults
    return not counts_prompt or len(ids) < defaults["max_length"]
