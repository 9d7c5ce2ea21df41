"""Pre-tokenizers, keyed by their `type`. They put `SPLIT` marks between words."""

from collections.abc import Callable

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import previous, where
from onnxbake.graphs.core.ragged import covered, mask_at
from onnxbake.graphs.tokenizer.byte_level import to_alphabet
from onnxbake.graphs.tokenizer.description import CodeMask, Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax as regex_syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends, pattern_of
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream, leftmost
from onnxbake.graphs.tokenizer.tables.lookup import member

_BYTE_LEVEL_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
"""Part of the definition of `ByteLevel`, whose description has no pattern."""

_PUNCTUATION = {"type": "Punctuation", "behavior": "Isolated"}
_DIGITS = {"type": "Digits", "individual_digits": True}


def split(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return _split_by(stream, pattern_of(step), unicode, step["behavior"], step["invert"])


def byte_level(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    if step["add_prefix_space"]:
        stream = stream.insert(stream.opens_piece & (stream.codes != ord(" ")), ord(" "))
    if step["use_regex"]:
        stream = _split_by(stream, regex_syntax.parse(_BYTE_LEVEL_WORDS), unicode, "Isolated")
    return to_alphabet(stream)


def whitespace_split(stream: Stream, _step: Step, unicode: Unicode) -> Stream:
    space = member(unicode.having("White_Space"), stream.codes)
    return stream.with_codes(where(space, SPLIT, stream.codes))


def whitespace(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    stream = whitespace_split(stream, step, unicode)
    return _split_at(stream, word_characters(unicode), "Contiguous")


def punctuation(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return _split_at(stream, unicode.set_apart(_PUNCTUATION, "a"), step["behavior"])


def bert(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return punctuation(whitespace_split(stream, step, unicode), _PUNCTUATION, unicode)


def digits(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    behavior = "Isolated" if step["individual_digits"] else "Contiguous"
    return _split_at(stream, unicode.set_apart(_DIGITS, "a"), behavior)


def metaspace(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    meta = ord(step["replacement"])
    stream = stream.with_codes(where(stream.codes == ord(" "), meta, stream.codes))
    if step["prepend_scheme"] != "never":
        bare = stream.opens_piece & (stream.codes != meta)
        first_only = step["prepend_scheme"] == "first"
        stream = stream.insert(bare & (stream.origins == 0) if first_only else bare, meta)
    return _cut(stream, stream.codes == meta) if step["split"] else stream


def word_characters(unicode: Unicode) -> CodeMask:
    r"""`\w`, as `Whitespace` and the `single_word` flag of added tokens mean it."""
    return unicode.set_apart({"type": "Whitespace"}, "!")


def _split_by(
    stream: Stream,
    pattern: regex_syntax.Node,
    unicode: Unicode,
    behavior: str,
    invert: bool = False,
) -> Stream:
    spans = leftmost(match_ends(stream.codes, pattern, unicode))
    matched = covered(*spans, stream.length)
    edges = mask_at(spans.starts, stream.length) | (matched != previous(matched, False))
    return _divide(stream, stream.is_text & ~matched if invert else matched, edges, behavior)


def _split_at(stream: Stream, delimiters: CodeMask, behavior: str) -> Stream:
    """Each of these characters is a match of its own."""
    matched = member(delimiters, stream.codes)
    return _divide(stream, matched, matched | previous(matched, False), behavior)


def _divide(stream: Stream, matched: Array, edges: Array, behavior: str) -> Stream:
    """`edges` are where a match, or a stretch between matches, starts."""
    after_match = previous(matched, False)
    if behavior == "Removed":
        stream = stream.with_codes(where(matched, SPLIT, stream.codes))
    joined = {
        "MergedWithPrevious": matched & ~after_match,
        "MergedWithNext": ~matched & after_match,
        "Contiguous": matched == after_match,
    }
    return _cut(stream, edges & ~joined[behavior] if behavior in joined else edges)


def _cut(stream: Stream, before: Array) -> Stream:
    cuts = before & stream.is_text & previous(stream.is_text, False)
    return stream.when(cuts.any(), lambda: stream.insert(cuts, SPLIT))


PRE_TOKENIZERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "BertPreTokenizer": bert,
    "ByteLevel": byte_level,
    "Digits": digits,
    "Metaspace": metaspace,
    "Punctuation": punctuation,
    "Split": split,
    "Whitespace": whitespace,
    "WhitespaceSplit": whitespace_split,
}
