"""The graph of the task `embed`, which gives each text one vector."""

from collections.abc import Sequence

from onnxbake.graphs.core.functions import table
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.description.encoder import Pooler
from onnxbake.graphs.tasks.encode.parameters import PROMPTED_PARAMETERS
from onnxbake.graphs.tasks.encode.prompts import Framing, prompted
from onnxbake.graphs.tasks.encode.reader import CallInputs, Reader


def trace_embedding(
    reader: Reader,
    pooler: Pooler,
    prompt_names: Sequence[str],
    framing: Framing,
    unpooled_tokens: Sequence[int] = (),
) -> None:
    """Add the task's inputs, nodes and outputs.

    If `include_prompt` is off, `unpooled_tokens` says for each prompt, by its number, how many
    first tokens pooling leaves out.
    """
    sequences, prompt = prompted(CallInputs(reader, PROMPTED_PARAMETERS), prompt_names, framing)
    skipped = table(unpooled_tokens)[prompt] if any(unpooled_tokens) else None
    embedding = reader.runner.pooled(sequences, pooler, skipped)
    add_output("embedding", embedding, ["batch", "size"], "The vector of each text.")
