"""The graph of the task `text-classification`, which labels each text or pair of texts."""

from collections.abc import Sequence

from onnxbake.graphs.core.array import constant
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import Pooler
from onnxbake.graphs.tasks.encode.parameters import PARAMETERS
from onnxbake.graphs.tasks.encode.reader import CallInputs, Reader
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import text_output


def trace_classification(reader: Reader, pooler: Pooler, labels: Sequence[str]) -> None:
    """Add the task's inputs, nodes and outputs. `pooler` gives a score for each label."""
    doc = "No rows, or the second text of each pair. An empty one leaves its text alone."
    call = CallInputs(reader, PARAMETERS, {"text_pair": doc})
    sequences = call.pairs("text_pair", comes_first=False, is_optional=True)
    scores = reader.runner.pooled(sequences, pooler)
    with scope("outputs"):
        best = constant(utf8.as_rows(list(labels)))[scores.argmax(1)]
        text_output("label", reader.io, best, {"batch": call.count}, "The label that scores best.")
        doc = "The score of each label, in the order of the metadata's labels."
        add_output("scores", scores, ["batch", "labels"], doc)
