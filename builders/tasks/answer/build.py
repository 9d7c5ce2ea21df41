"""Building a bundle that answers questions, as transformers' pipeline does."""

from collections.abc import Collection
from typing import Any

from onnxbake.builders.calibration.measure import calibrated
from onnxbake.builders.checkpoint.config import architectures, read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.weight_files import weight_files
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import bert
from onnxbake.builders.families.shared_keys import refuse_altered
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.values import chosen_defaults
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.pipeline_version import gives_token_types, warn_of_replaced_steps
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs import limits
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import SpanModel
from onnxbake.graphs.layers.choice import layers_for
from onnxbake.graphs.tasks.answer.graph import trace_answering
from onnxbake.graphs.tasks.answer.parameters import PARAMETERS
from onnxbake.graphs.tasks.answer.reader import Reader
from onnxbake.graphs.tasks.answer.windows import Windowing
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer

_FAMILIES = {
    "bert": (bert.bert, "BertForQuestionAnswering"),
    "distilbert": (bert.distilbert, "DistilBertForQuestionAnswering"),
    "roberta": (bert.roberta, "RobertaForQuestionAnswering"),
    "xlm-roberta": (bert.roberta, "XLMRobertaForQuestionAnswering"),
}

_WINDOW, _OVERLAP = 384, 128
"""The pipeline's `max_seq_len` and `doc_stride`."""


def build(checkpoint: Checkpoint, options: Options, exposed: Collection[str]) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    if options.tokenizer != "graph":
        problem = f"--tokenizer {options.tokenizer} gives no offsets, which answers need"
        raise BakeError(f"{problem}: drop it")
    defaults = chosen_defaults(PARAMETERS, options.defaults or {})
    model = _load_model(checkpoint)
    source = SourceTokenizer.load(checkpoint, options.source_lang)
    for side in ("padding_side", "truncation_side"):
        if getattr(source.reference, side) != "right":
            raise UnsupportedError(f"the tokenizer's {side}=left")
    warn_of_replaced_steps(checkpoint, source.reference)
    options.report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options, decodes=False)
    assert isinstance(tokenizer, GraphTokenizer)

    options.report("Building the graph")
    length = min(source.max_length, model.encoder.max_positions, _WINDOW)
    windowing = Windowing(length, min(length // 2, _OVERLAP), tokenizer.pair_special_count())
    if windowing.longest_question < 1:
        cure = "check model_max_length and max_position_embeddings"
        raise BakeError(f"a window of {length} tokens has no room for a question: {cure}")
    types = model.encoder.stack.token_types
    reads_types = types is not None and types.shape[0] > 1 and gives_token_types(checkpoint)
    layers = layers_for(options.precision, portable=options.portable)
    layers = calibrated(layers, model.encoder, checkpoint, options)
    reader = Reader(model, layers, tokenizer, source.reference.cls_token_id, reads_types)
    trace_answering(reader, windowing, defaults, options.text_io, exposed)
    return {
        "engine": None,
        "precision": options.precision,
        "window": windowing.length,
        "overlap": windowing.overlap,
        "whole_characters": True,
        "defaults": defaults,
        "limits": {
            "rows_text_bytes": limits.PAIR_BYTES,
            "question_tokens": windowing.longest_question,
            "windows": limits.WINDOWS,
        },
    }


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
    encoder = describe(config, weights)
    model = SpanModel(encoder, weights.linear("qa_outputs", encoder.width, 2))
    weights.check()
    return model
