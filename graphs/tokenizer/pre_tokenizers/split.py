"""Step."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import previous, where
from onnxbake.graphs.core.ragged import covered, mask_at
from onnxbake.graphs.tokenizer.description import CodeMask, Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends, pattern_of
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream, leftmost
from onnxbake.graphs.tokenizer.tables.lookup import member


def pre_tokenize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return split_on_pattern(stream, pattern_of(step), unicode, step["behavior"], step["invert"])


def split_on_pattern(
    stream: Stream,
    pattern: syntax.Node,
    unicode: Unicode,
    behavior: str,
    invert: bool = False,
) -> Stream:
    spans = leftmost(match_ends(stream.codes, pattern, unicode))
    matched = covered(*spans, stream.length)
    edges = mask_at(spans.starts, stream.length) | (matched != previous(matched, False))
    return _apply_behavior(
        stream, stream.is_text & ~matched if invert else matched, edges, behavior
    )


def split_on_characters(stream: Stream, delimiters: CodeMask, behavior: str) -> Stream:
    """Each of these characters is a match of its own."""
    matched = member(delimiters, stream.codes)
    return _apply_behavior(stream, matched, matched | previous(matched, False), behavior)


def _apply_behavior(stream: Stream, matched: Array, edges: Array, behavior: str) -> Stream:
    """`edges` are where a match, or a stretch between matches, starts."""
    after_match = previous(matched, False)
    if behavior == "Removed":
        stream = stream.with_codes(where(matched, SPLIT, stream.codes))
    joined = {
        "MergedWithPrevious": matched & ~after_match,
        "MergedWithNext": ~matched & after_match,
        "Contiguous": matched == after_match,
    }
    return split_before(stream, edges & ~joined[behavior] if behavior in joined else edges)


def split_before(stream: Stream, before: Array) -> Stream:
    cuts = before & stream.is_text & previous(stream.is_text, False)
    return stream.when(cuts.any(), lambda: stream.insert(cuts, SPLIT))
