"""`Split`, and the ways of splitting that the other pre-tokenizers share.

A step's `behavior` says what becomes of the delimiters. Splitting "a--b" on "-" gives:

    Removed               a    b
    Isolated              a    -    -    b
    MergedWithPrevious    a-   -    b
    MergedWithNext        a    -    -b
    Contiguous            a    --   b
"""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import previous, where
from onnxbake.graphs.core.ragged import covered, mask_at
from onnxbake.graphs.tokenizer.description import CodeMask, Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends, pattern_of
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream, leftmost_matches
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
    """Split on the matches of a pattern or, with `invert`, on the text between them."""
    spans = leftmost_matches(match_ends(stream.codes, pattern, unicode))
    matched = covered(*spans, stream.length)
    edges = mask_at(spans.starts, stream.length) | (matched != previous(matched, False))
    is_delimiter = stream.is_text & ~matched if invert else matched
    return _apply_behavior(stream, is_delimiter, edges, behavior)


def split_on_characters(stream: Stream, delimiters: CodeMask, behavior: str) -> Stream:
    """Split on a set of characters, each occurrence of which is a delimiter of its own."""
    matched = member(delimiters, stream.codes)
    return _apply_behavior(stream, matched, matched | previous(matched, False), behavior)


def _apply_behavior(stream: Stream, matched: Array, edges: Array, behavior: str) -> Stream:
    """Split at the `edges`, except at those where `behavior` joins the two sides.

    `matched` is true inside delimiters. `edges` is true where a delimiter, or the text after one,
    starts.
    """
    after_match = previous(matched, False)
    if behavior == "Removed":
        stream = stream.with_codes(where(matched, SPLIT, stream.codes))
    joined = {
        "MergedWithPrevious": matched & ~after_match,
        "MergedWithNext": ~matched & after_match,
        "Contiguous": matched == after_match,
    }
    return stream.insert(edges & ~joined[behavior] if behavior in joined else edges, SPLIT)
