"""Question answering: a question and a context in, a slice of that context out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from onnxbake.builders.checkpoint.config import read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weight_files import weight_files
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import architectures, bert, refuse_altered
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.defaults import checked_value
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.pipeline_version import gives_token_types, warn_of_replaced_steps
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError
from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import full, scatter, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import ANSWER_PARAMETERS, Value
from onnxbake.graphs.tasks.answer.choice import choose, text_of
from onnxbake.graphs.tasks.answer.pairs import pair_count, read_pairs
from onnxbake.graphs.tasks.answer.reader import Reader, SpanModel
from onnxbake.graphs.tasks.answer.windows import Windowing
from onnxbake.graphs.text.io import text_input, text_output
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer

_FAMILIES = {
    "bert": (bert.bert, "BertForQuestionAnswering"),
    "distilbert": (bert.distilbert, "DistilBertForQuestionAnswering"),
    "roberta": (bert.roberta, "RobertaForQuestionAnswering"),
    "xlm-roberta": (bert.roberta, "XLMRobertaForQuestionAnswering"),
}

_WINDOW, _OVERLAP = 384, 128
"""The pipeline's `max_seq_len` and `doc_stride`."""


def build(
    checkpoint: Checkpoint, options: Options, report: Callable[[str], object]
) -> dict[str, Any]:
    """Trace the task into the current graph, and return its part of the metadata."""
    options.refuse_generation()
    if options.tokenizer != "graph":
        problem = f"--tokenizer {options.tokenizer} gives no offsets, which answers need"
        raise BakeError(f"{problem}: drop it")
    defaults = _defaults(options)
    model, source = _load_model(checkpoint), SourceTokenizer.load(checkpoint, options.source_lang)
    for side in ("padding_side", "truncation_side"):
        if getattr(source.reference, side) != "right":
            raise UnsupportedError(f"the tokenizer's {side}=left")
    warn_of_replaced_steps(checkpoint, source.reference)
    report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options)
    assert isinstance(tokenizer, GraphTokenizer)

    report("Building the graph")
    length = min(source.max_length, model.max_positions, _WINDOW)
    windowing = Windowing(length, min(length // 2, _OVERLAP), tokenizer.special_tokens_of_a_pair())
    if windowing.longest_question < 1:
        cure = "check model_max_length and max_position_embeddings"
        raise BakeError(f"a window of {length} tokens has no room for a question: {cure}")
    types = model.encoder.token_types
    reads_types = types is not None and types.shape[0] > 1 and gives_token_types(checkpoint)
    reader = Reader(model, options.layers, tokenizer, source.reference.cls_token_id, reads_types)
    _trace(reader, windowing, defaults, options)
    return {
        "engine": None,
        "precision": options.precision,
        "window": windowing.length,
        "overlap": windowing.overlap,
        "defaults": defaults,
        "limits": {
            "rows_text_bytes": limits.PAIR_BYTES,
            "question_tokens": windowing.longest_question,
            "windows": limits.WINDOWS,
        },
    }


def try_out(bundle: Bundle) -> None:
    bundle.answer("?", "Yes.")


def _defaults(options: Options) -> dict[str, Value]:
    values = {name: parameter.default for name, parameter in ANSWER_PARAMETERS.items()}
    if unknown := [name for name in options.defaults if name not in values]:
        raise BakeError(f"{unknown[0]} cannot be set: choose from {', '.join(values)}")
    values |= {name: value for name, value in options.defaults.items() if value is not None}
    return {name: checked_value(ANSWER_PARAMETERS[name], values[name], 0) for name in values}


def _load_model(checkpoint: Checkpoint) -> SpanModel:
    config = read_config(checkpoint)
    describe, architecture = _FAMILIES.get(str(config.get("model_type")), (None, None))
    if describe is None or set(architectures(config)) - {architecture}:
        found = f"{', '.join(architectures(config))} (model_type {config.get('model_type')})"
        cure = f"use a checkpoint of {', '.join(name for _, name in _FAMILIES.values())}"
        raise BakeError(f"the architecture {found.lstrip()} is not supported for answers: {cure}")
    refuse_altered(config)
    if not weight_files(checkpoint) and checkpoint.onnx_files():
        cure = "bake the checkpoint that it was exported from"
        raise BakeError(f"{checkpoint.name} is an export, which cannot answer questions: {cure}")
    weights = Weights(checkpoint)
    model = describe(config, weights)
    weights.check()
    return model


def _trace(
    reader: Reader, windowing: Windowing, defaults: dict[str, Value], options: Options
) -> None:
    vocab_size = reader.model.encoder.embedding.shape[0]
    with scope("inputs"):
        questions = text_input("question", options.io, "The questions.")
        contexts = text_input("context", options.io, "For each question, the text to answer from.")
        count = pair_count(questions, contexts)
        arguments = Arguments(ANSWER_PARAMETERS, options.exposed, defaults, vocab_size, count)

    with scope("windows"):
        pairs = read_pairs(reader.tokenizer, questions, contexts, arguments.checked(count))
        message = "a text has a token that the model has no embedding for: resize the embeddings"
        ids = require(pairs.tokens.ids, (pairs.tokens.ids < vocab_size).all(), message)
        pairs = replace(pairs, tokens=pairs.tokens._replace(ids=ids))
        windows = windowing(pairs)

    with scope("reader"):
        candidates, no_answer = reader(pairs, windows, arguments.single("max_answer_length"))

    with scope("outputs"):
        no_answer = scatter(full([count], 1.0), windows.rows, no_answer, reduction="min")
        no_answer = where(arguments.single("handle_impossible_answer") == 1, no_answer, 0.0)
        answers = choose(pairs, candidates, no_answer)
        doc = "A slice of the context, or the empty string for no answer."
        text_output("answer", options.io, text_of(pairs, answers), {"batch": count}, doc)
        doc = "The answer's probability, summed over the places and windows that gave it."
        add_output("scores", answers.scores, ["batch"], doc)
        add_output("start", answers.starts, ["batch"], "Where it starts, in code points.")
        add_output("end", answers.ends, ["batch"], "Where it ends, in code points.")
