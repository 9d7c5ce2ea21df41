"""Encoding on the tokenizer operators of onnxruntime-extensions, for teams that ship it.

Decoding stays in the graph. The library's decoders kill the process on empty ids, read past their
row in a batch, and fail on ids that a T5 model can produce, so no bundle calls them.
"""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onnxbake.graphs.core.array import BOOL, FLOAT, INT32, INT64, Array, call, constant
from onnxbake.graphs.core.checks import after
from onnxbake.graphs.core.functions import arange, pad, table, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.text import strings, utf8
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.fill_token import refuse_fill_token
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN

DOMAIN = "ai.onnx.contrib"


@dataclass(frozen=True)
class ExtensionsTokenizer:
    """A `Tokenizer` that encodes with a library operator, and leaves all the rest to `graph`."""

    graph: GraphTokenizer
    operator: Callable[[Array], Array]
    """Turns padded rows of valid UTF-8 into ids [rows, length]."""

    @property
    def special_count(self) -> int:
        return self.graph.special_count

    @scope("tokenizer")
    def encode(self, rows: Array, name: str, plain: Array | None = None) -> Array:
        assert plain is None, "the library finds special tokens everywhere"
        # Decoding serves only to check the UTF-8 before the library reads it.
        rows = after(refuse_fill_token(rows, name, self.graph.fill_token), utf8.decode(rows, name))
        # The library would end a text at its first NUL, and lose the rest.
        return self.operator(compact(rows, rows.astype(INT64) != 0, utf8.PADDING))

    def add_special_tokens(self, ids: Array) -> Array:
        return self.graph.add_special_tokens(ids)

    def decode(self, ids: Array, unfinished: Array | None = None) -> Array:
        return self.graph.decode(ids, unfinished)


def sentencepiece(rows: Array, model: bytes, ids: Sequence[int]) -> Array:
    """Encode with the `SentencepieceTokenizer` operator, and return ids [rows, length].

    `model` is the SentencePiece file, and `ids` holds the tokenizer's id for each of its pieces.
    """
    off = constant([False], BOOL)
    # After the text come nbest_size and alpha, for sampling, and four options that stay off.
    inputs = (strings.from_utf8(rows), constant([0], INT64), constant([0], FLOAT), *[off] * 4)
    pieces, bounds = call(
        "SentencepieceTokenizer",
        *inputs,
        model=base64.b64encode(model).decode(),
        outputs=2,
        _domain=DOMAIN,
    )
    pieces = pieces.declare(INT32, 1).astype(INT64)  # The pieces of all rows, one after another.
    bounds = bounds.declare(INT64, 1)  # [rows + 1]
    index = bounds[:-1][:, None] + arange((bounds[1:] - bounds[:-1]).max())
    index = where(index < bounds[1:][:, None], index, -1)
    return pad(table(ids)[pieces], 0, 1, NO_TOKEN)[index]


def byte_level_bpe(rows: Array, description: Step) -> Array:
    """Encode with the `GPT2Tokenizer` operator, and return ids [rows, length]."""
    model, added = description["model"], description["added_tokens"]
    ids, mask = call(
        "GPT2Tokenizer",
        strings.from_utf8(rows),
        vocab=json.dumps(model["vocab"] | {token["content"]: token["id"] for token in added}),
        merges="\n".join(" ".join(pair) for pair in model["merges"]),
        added_token="\n".join(f"{token['content']}={token['id']}" for token in added),
        outputs=2,
        _domain=DOMAIN,
    )
    # For a byte that the vocabulary lacks, the operator gives 2**32 - 1.
    keep = (mask.declare(INT64, 2) == 1) & (ids.declare(INT64, 2) < 2**31)
    return compact(ids, keep, NO_TOKEN)
