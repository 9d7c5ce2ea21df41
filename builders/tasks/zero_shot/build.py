"""Building a bundle that labels texts as transformers' pipeline `zero-shot-classification` does."""

from collections.abc import Sequence
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.loading import EncoderBake
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import BakeError
from onnxbake.graphs import limits
from onnxbake.graphs.tasks.encode.zero_shot import trace_zero_shot


def build(checkpoint: Checkpoint, options: Options, task: Task) -> dict[str, Any]:
    """Trace the graph, and return the task's part of the metadata."""
    bake = EncoderBake(checkpoint, options, task, "ForSequenceClassification")
    entailment = _entailment(checkpoint.name, bake.labels, bake.config.get("label2id"))
    pooler = bake.sequence_head()
    reader = bake.reader({"max_input_length": bake.max_length()})
    trace_zero_shot(reader, pooler, entailment)
    return bake.metadata(reader, labels=limits.LABELS, rows_labels=limits.LABEL_PAIRS)


def _entailment(model: str, classes: Sequence[str], label2id: object) -> int:
    """Return which class means entailment. Where none is named so, the pipeline would guess."""
    named = [(name, str(number)) for number, name in enumerate(classes)]
    named += label2id.items() if isinstance(label2id, dict) else []
    numbers = {str(number) for name, number in named if name.lower().startswith("entail")}
    if not numbers or len(classes) < 2:
        raise BakeError(
            f"{model} has the classes {', '.join(classes):.200}, and this task needs entailment and"
            " another: use a model trained on NLI, or name them in id2label in config.json"
        )
    if len(numbers) > 1 or not numbers <= set(map(str, range(len(classes)))):
        problem = "id2label and label2id in config.json must agree on one class for entailment"
        raise BakeError(f"{problem}: correct them")
    return int(numbers.pop())
