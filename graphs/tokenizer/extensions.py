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
from onnxbake.graphs.tokenizer.stream import Spans

DOMAIN = "ai.onnx.contrib"


@dataclass(frozen=True)
class ExtensionsTokenizer:
    graph: GraphTokenizer
    operator: Callable[[Array], Array]
    """From checked UTF-8 rows to ids."""

    @property
    def special_count(self) -> int:
        return self.graph.special_count

    @scope("tokenizer")
    def encode(self, rows: Array, name: str, plain: Spans | None = None) -> Array:
        assert plain is None, "the library finds special tokens everywhere"
        rows = after(refuse_fill_token(rows, name, self.graph.fill_token), utf8.decode(rows, name))
        # The library would end a text at its first NUL, and lose the rest.
        return self.operator(compact(rows, rows.astype(INT64) != 0, utf8.PADDING))

    def add_special_tokens(self, ids: Array) -> Array:
        return self.graph.add_special_tokens(ids)

    def decode(self, ids: Array) -> Array:
        return self.graph.decode(ids)


def sentencepiece(rows: Array, model: bytes, ids: Sequence[int]) -> Array:
    """`ids` are the tokenizer's, for each piece of the SentencePiece `model`."""
    off = constant([False], BOOL)
    inputs = (strings.from_utf8(rows), constant([0], INT64), constant([0], FLOAT), *[off] * 4)
    pieces, bounds = call(
        "SentencepieceTokenizer",
        *inputs,
        model=base64.b64encode(model).decode(),
        outputs=2,
        _domain=DOMAIN,
    )
    pieces, bounds = pieces.declare(INT32, 1).astype(INT64), bounds.declare(INT64, 1)
    index = bounds[:-1][:, None] + arange((bounds[1:] - bounds[:-1]).max())
    return pad(table(ids)[pieces], 0, 1, NO_TOKEN)[where(index < bounds[1:][:, None], index, -1)]


def byte_level_bpe(rows: Array, description: Step) -> Array:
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
