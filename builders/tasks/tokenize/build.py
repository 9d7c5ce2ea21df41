"""The tokenizer alone: text in, `input_ids` out. It needs no weights."""

from collections.abc import Callable
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.baked import baked_tokenizer
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import full
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.limits import TOKENIZE_BYTES
from onnxbake.graphs.text.io import group_size, row_count, text_input
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN


def build(
    checkpoint: Checkpoint, options: Options, report: Callable[[str], object]
) -> dict[str, Any]:
    """Trace the task into the current graph, and return its part of the metadata."""
    options.refuse_generation()
    if options.defaults:
        raise BakeError("--task tokenize has no parameters: drop --set")
    if options.precision != "fp32":
        raise BakeError("--task tokenize has no weights to round: drop --precision")
    source = SourceTokenizer.load(checkpoint, options.source_lang)
    report("Compiling and checking the tokenizer")
    tokenizer = baked_tokenizer(source, options)

    report("Building the graph")
    texts = text_input("text", options.io, "The texts.")

    count = row_count(texts, "text")
    message = "rows x the longest text must be at most 64 MiB: split the batch"
    count = require(count, count * texts.width <= TOKENIZE_BYTES, message)

    def encode(rows: slice) -> list[Array]:
        return [tokenizer.add_special_tokens(tokenizer.encode(texts.read(rows), "text"))]

    (ids,) = in_groups(count, group_size(texts), encode, [full([0, 0], NO_TOKEN)])
    doc = "The tokens, with the special ones, padded with -1."
    add_output("input_ids", ids, ["batch", "length"], doc)
    return {
        "engine": None,
        "precision": None,
        "defaults": {},
        "limits": {"rows_text_bytes": TOKENIZE_BYTES},
    }


def try_out(bundle: Bundle) -> None:
    bundle.tokenize("Hello, world.")
