"""The graph of the task `tokenize`: texts go in, and their token ids come out."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import full
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.limits import TOKENIZE_BYTES
from onnxbake.graphs.text.io import Io, group_size, row_count, text_input
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Tokenizer


def trace_tokenizing(tokenizer: Tokenizer, io: Io) -> None:
    """Add the task's inputs, nodes and outputs to the graph that is being traced."""
    texts = text_input("text", io, "The texts.")

    count = row_count(texts, "text")
    message = "rows x the longest text must be at most 64 MiB: split the batch"
    count = require(count, count * texts.width <= TOKENIZE_BYTES, message)

    def encode(rows: slice) -> list[Array]:
        return [tokenizer.add_special_tokens(tokenizer.encode(texts.read(rows), "text"))]

    (ids,) = in_groups(count, group_size(texts), encode, [full([0, 0], NO_TOKEN)])
    doc = "The tokens, with the special ones, padded with -1."
    add_output("input_ids", ids, ["batch", "length"], doc)
