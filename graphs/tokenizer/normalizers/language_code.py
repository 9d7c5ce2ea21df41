"""Marian's language codes: a text may open with one, such as `>>fra<<`."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.added_tokens import mark
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.stream import Stream, leftmost
from onnxbake.graphs.tokenizer.tables.trie import Trie


def normalize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    ends = match_ends(stream.codes, syntax.parse(r"\A>>[\s\S]*?<<"), unicode)

    def marked() -> Stream:
        spans = leftmost(ends)
        ids = Trie(step["codes"]).exactly(stream.codes, spans)
        return mark(stream, spans, where(ids >= 0, ids, step["unk_id"]), spans)

    return stream.when(ends.max() >= 0, marked)
