"""Building a bundle that finds entities, as transformers' pipeline `token-classification` does."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import BakeError
from onnxbake.graphs import limits
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.description.encoder import Softmax
from onnxbake.graphs.tasks.encode.entities import trace_entities
from onnxbake.graphs.tasks.encode.entity_groups import OUTSIDE, entity_label
from onnxbake.graphs.tasks.encode.windows import Windowing

_MAX_OVERLAP = 128


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    bake = EncoderBake(checkpoint, options, task, "ForTokenClassification")
    if bake.source.truncates_left:
        raise UnsupportedError("the tokenizer's truncation_side=left")
    head = [*bake.token_head(), Softmax()]
    reader = bake.reader({})
    length = bake.max_length()
    windowing = Windowing(length, overlap=min(length // 4, _MAX_OVERLAP))
    if length - windowing.overlap <= reader.tokenizer.special_count:
        cure = "check model_max_length and max_position_embeddings"
        raise BakeError(f"a window of {length} tokens has no room for a text: {cure}")
    aggregation = options.aggregation or "first"
    trace_entities(reader, head, bake.labels, windowing, aggregation)
    labels = [it for it in dict.fromkeys(map(entity_label, bake.labels)) if it != OUTSIDE]
    own = {"labels": labels, "window": windowing.length, "overlap": windowing.overlap}
    return bake.metadata(reader, windows=limits.WINDOWS) | own | {"aggregation": aggregation}
