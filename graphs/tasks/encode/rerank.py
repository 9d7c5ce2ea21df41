"""The graph of the task `rerank`, which scores how well each text answers a query."""

from collections.abc import Sequence

from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.description.encoder import Pooler
from onnxbake.graphs.tasks.encode.parameters import PROMPTED_PARAMETERS
from onnxbake.graphs.tasks.encode.prompts import Framing, prompted
from onnxbake.graphs.tasks.encode.reader import CallInputs, Reader


def trace_reranking(
    reader: Reader, pooler: Pooler, prompt_names: Sequence[str], framing: Framing
) -> None:
    """Add the task's inputs, nodes and outputs. `pooler` gives one value."""
    call = CallInputs(reader, PROMPTED_PARAMETERS, {"query": "One query, or one for each text."})
    pairs, _ = prompted(call, prompt_names, framing)
    scores = reader.runner.pooled(pairs, pooler)[:, 0]
    add_output("scores", scores, ["batch"], "Higher for a text that fits its query better.")
