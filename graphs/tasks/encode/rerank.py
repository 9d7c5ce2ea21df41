"""The graph of the task `rerank`, which scores how well each text answers a query."""

from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.description.encoder import Pooler
from onnxbake.graphs.tasks.encode.parameters import PARAMETERS
from onnxbake.graphs.tasks.encode.reader import CallInputs, Reader


def trace_reranking(reader: Reader, pooler: Pooler) -> None:
    """Add the task's inputs, nodes and outputs. `pooler` gives one value."""
    call = CallInputs(reader, PARAMETERS, {"query": "One query, or one for each text."})
    pairs = call.pairs("query", comes_first=True, is_optional=False)
    scores = reader.runner.pooled(pairs, pooler)[:, 0]
    add_output("scores", scores, ["batch"], "Higher for a text that fits its query better.")
