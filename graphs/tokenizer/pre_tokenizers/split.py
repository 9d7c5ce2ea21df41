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
from onnxbake.graphs.tokenizer.regex.matching import match_ends, pattern_of
from onnxbake.graphs.tokenizer.tables.lookup import member
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape, leftmost_matches


def pre_tokenize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    """Split on the matches of a pattern or, with `invert`, on the text between them."""
    spans = leftmost_matches(match_ends(tape.codes, pattern_of(step), unicode))
    matched = covered(*spans, tape.length)
    edges = mask_at(spans.starts, tape.length) | (matched != previous(matched, False))
    is_delimiter = tape.is_text & ~matched if step["invert"] else matched
    return _apply_behavior(tape, is_delimiter, edges, step["behavior"])


def split_on_characters(tape: Tape, delimiters: CodeMask, behavior: str) -> Tape:
    """Split on a set of characters, each occurrence of which is a delimiter of its own."""
    matched = member(delimiters, tape.codes)
    return _apply_behavior(tape, matched, matched | previous(matched, False), behavior)


def _apply_behavior(tape: Tape, matched: Array, edges: Array, behavior: str) -> Tape:
    """Split at the `edges`, except at those where `behavior` joins the two sides.

    `matched` is true inside delimiters. `edges` is true where a delimiter, or the text after one,
    starts.
    """
    after_match = previous(matched, False)
    if behavior == "Removed":
        tape = tape.with_codes(where(matched, SPLIT, tape.codes))
    joined = {
        "MergedWithPrevious": matched & ~after_match,
        "MergedWithNext": ~matched & after_match,
        "Contiguous": matched == after_match,
    }
    return tape.insert(edges & ~joined[behavior] if behavior in joined else edges, SPLIT)
