"""Building a bundle that labels texts, as transformers' pipeline `text-classification` does."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import BakeError
from onnxbake.graphs.description.encoder import Activation, Head, Softmax
from onnxbake.graphs.tasks.encode.classify import trace_classification

_FUNCTIONS: dict[str, Head] = {
    "none": [],
    "sigmoid": [Activation("sigmoid")],
    "softmax": [Softmax()],
}
"""What turns logits into scores, by the pipeline's name for it."""


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    bake = EncoderBake(checkpoint, options, task, "ForSequenceClassification")
    if len(set(bake.labels)) < len(bake.labels):
        raise BakeError("id2label in config.json gives two labels one name: correct it")
    function = _function_to_apply(bake.config.get("problem_type"), len(bake.labels))
    pooler = bake.sequence_head().then(_FUNCTIONS[function])
    reader = bake.reader({"max_input_length": bake.max_length()})
    trace_classification(reader, pooler, bake.labels)
    return bake.metadata(reader) | {"labels": bake.labels, "function_to_apply": function}


def _function_to_apply(problem_type: object, label_count: int) -> str:
    if problem_type == "regression":
        return "none"
    is_each_alone = problem_type == "multi_label_classification" or label_count == 1
    return "sigmoid" if is_each_alone else "softmax"
