"""Text generation: prompt, search, and the text of what was found."""

from collections.abc import Callable
from functools import partial
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.defaults import Defaults, read_defaults
from onnxbake.builders.models import load_model
from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.bundle import Bundle
from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import full, isin, maximum, where
from onnxbake.graphs.core.ragged import last_in_row
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import PARAMETERS
from onnxbake.graphs.search.contrib import ContribEngine
from onnxbake.graphs.search.engine import Engine
from onnxbake.graphs.search.settings import Settings, resolve
from onnxbake.graphs.signature import add_output
from onnxbake.graphs.text.edges import row_count, text_input, text_output
from onnxbake.graphs.text.prompt import Prompter
from onnxbake.graphs.text.stop import cut_at_stop
from onnxbake.graphs.tokenizer.seam import NO_TOKEN, Tokenizer

_EOS, _LENGTH, _STOP = range(3)


def build(
    checkpoint: Checkpoint, options: Options, report: Callable[[str], object]
) -> dict[str, Any]:
    """Trace the task into the current graph, and return its part of the metadata."""
    model, source = load_model(checkpoint, options), SourceTokenizer.load(checkpoint)
    longest = min(source.max_length, limits.INPUT_TOKENS)
    defaults = read_defaults(checkpoint, options, model.vocab_size, longest)
    report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options.tokenizer)

    report("Building the graph")
    prefix_ids = source.encode(defaults.prefix, special_tokens=False)
    prompter = Prompter(tokenizer, defaults.prefix, prefix_ids, source.cuts_from_left)
    _trace(model, prompter, ContribEngine(), defaults, options)
    return {
        "engine": options.search,
        "precision": options.precision,
        "prefix": defaults.prefix,
        "defaults": {
            **defaults.parameters,
            "early_stopping": defaults.early_stopping,
            "decoder_start_token_id": defaults.start_token,
        },
        "limits": {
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
    bundle.run("Hello, world.", cancellation=None, **brief)


def _trace(
    model: Model, prompter: Prompter, engine: Engine, defaults: Defaults, options: Options
) -> None:
    with scope("inputs"):
        texts = text_input("text", options.io, "The prompts.")
        arguments = Arguments(
            PARAMETERS, options.exposed, defaults.parameters, model.vocab_size, texts.count
        )
        settings = resolve(arguments, defaults.start_token, defaults.early_stopping)
        length = maximum(engine.check(settings), limits.LEAST_LENGTH)
        work = row_count(texts, "text") * settings.lanes * length
        message = (
            f"rows x beams x new tokens (counted as {limits.LEAST_LENGTH} or more) must be at most"
            f" {limits.WORK}: split the batch, or lower num_beams or max_new_tokens"
        )
        work = require(arguments.checked(work), work <= limits.WORK, message)

    with scope("prompt"):
        max_length = after(arguments.single("max_input_length"), work)
        ids, truncated = prompter(texts, arguments.single("apply_template") == 1, max_length)
        message = "a text must have at least one token, as this tokenizer adds none"
        ids = require(ids, (ids != NO_TOKEN).any(1).all(), message)
        message = "a text has a token that the model has no embedding for: resize the embeddings"
        ids = require(ids, (ids < model.vocab_size).all(), message)

    tokenizer = prompter.tokenizer
    tokens, scores = engine.search(model, ids, settings, partial(_finished, tokenizer, settings))

    with scope("outputs"):
        axes = {"batch": ids.size(0), "n": settings.returns}
        rows = tokens.reshape(ids.size(0) * settings.returns, tokens.size(2))
        text, stopped = _until_stop(tokenizer.decode(rows), settings)
        reason = where(stopped, _STOP, where(_ends_in_eos(rows, settings), _EOS, _LENGTH))
        text_output("output", options.io, text, axes, "The generated text.")
        add_output("output_ids", tokens, [*axes, "length"], "Its tokens, with EOS, padded with -1.")
        add_output("scores", scores, [*axes], "Each result's beam score, or 0 without beams.")
        doc = "Why it ended: 0 at EOS, 1 at the length limit, 2 at a stop string."
        add_output("finish_reason", reason.reshape(*axes.values()), [*axes], doc)
        add_output("input_ids", ids, ["batch", "length"], "What the model read, padded with -1.")
        add_output("truncated", truncated, ["batch"], "Whether the input was cut.")


def _finished(tokenizer: Tokenizer, settings: Settings, rows: Array) -> Array:
    at_eos = _ends_in_eos(rows, settings)
    return cond(
        settings.stops.size(0) > 0,
        lambda: at_eos | cut_at_stop(tokenizer.decode(rows), settings.stops)[1],
        lambda: at_eos,
    )


def _ends_in_eos(rows: Array, settings: Settings) -> Array:
    return isin(last_in_row(rows, NO_TOKEN), settings.eos)


def _until_stop(text: Array, settings: Settings) -> tuple[Array, Array]:
    return cond(
        settings.stops.size(0) > 0,
        lambda: cut_at_stop(text, settings.stops),
        lambda: (text, full([text.size(0)], False)),
    )
