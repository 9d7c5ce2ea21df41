"""Building a bundle that answers questions, as transformers' pipeline does."""

from dataclasses import replace
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.families.encoders import ENCODER_FAMILIES
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tokenizers.pipeline_version import gives_token_types, warn_of_replaced_steps
from onnxbake.errors import BakeError
from onnxbake.graphs import limits
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.tasks.answer.graph import trace_answering
from onnxbake.graphs.tasks.answer.spans import SpanFinder
from onnxbake.graphs.tasks.encode.windows import Windowing

_CLASS_ENDING = "ForQuestionAnswering"
_CLASSES = [it.class_prefix + _CLASS_ENDING for it in ENCODER_FAMILIES.values() if it.answers]

_WINDOW, _OVERLAP = 384, 128
"""The pipeline's `max_seq_len` and `doc_stride`."""


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    if options.tokenizer != "graph":
        problem = f"--tokenizer {options.tokenizer} gives no offsets, which answers need"
        raise BakeError(f"{problem}: drop it")
    bake = EncoderBake(checkpoint, options, task, _CLASS_ENDING, _CLASSES)
    head, reference = bake.span_head(), bake.source.reference
    for side in ("padding_side", "truncation_side"):
        if getattr(reference, side) != "right":
            raise UnsupportedError(f"the tokenizer's {side}=left")
    warn_of_replaced_steps(checkpoint, reference)
    reads_types = bake.has_token_types and gives_token_types(checkpoint)
    reader = replace(bake.reader({}), reads_token_types=reads_types)

    length = min(bake.max_length(), _WINDOW)
    windowing = Windowing(length, min(length // 2, _OVERLAP))
    finder = SpanFinder(reader, head, windowing, reference.cls_token_id)
    if finder.longest_question < 1:
        cure = "check model_max_length and max_position_embeddings"
        raise BakeError(f"a window of {length} tokens has no room for a question: {cure}")
    trace_answering(finder)
    return {
        "engine": None,
        "precision": options.precision,
        "window": windowing.length,
        "overlap": windowing.overlap,
        "defaults": reader.defaults,
        "limits": {
            "rows_text_bytes": limits.PAIR_BYTES,
            "question_tokens": finder.longest_question,
            "windows": limits.WINDOWS,
        },
    }
