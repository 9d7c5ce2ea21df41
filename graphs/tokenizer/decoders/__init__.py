"""Decoders, keyed by their `type`. They get each token's text, with a `SPLIT` mark after it."""

from collections.abc import Callable, Mapping

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, following, pad, previous, scalar, table, where
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.byte_fallback import decode_bytes
from onnxbake.graphs.tokenizer.byte_level import from_alphabet
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax as regex_syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends, replace
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream, code_points

_BEFORE_DO_NOT = {text: text.strip() for text in (" .", " ?", " !", " ,", " ' ", " n't", " 'm")}
_AFTER_DO_NOT = {text: text.strip() for text in (" 's", " 've", " 're")}


def metaspace(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    meta = stream.codes == ord(step["replacement"])
    spaced = stream.with_codes(where(meta, ord(" "), stream.codes))
    if step["prepend_scheme"] == "never":
        return spaced
    in_first_token = stream.codes[last_true(~stream.is_text)] == ROW
    return spaced.keep(~(meta & in_first_token))


def wordpiece(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    """Each token but the first loses its prefix, or else gains a space."""
    if step["prefix"]:
        stream = join_with_spaces(stream)
        ends = match_ends(stream.codes, regex_syntax.literal(" " + step["prefix"]), unicode)
        stream = stream.replace(where(_opens_later_token(stream), ends, -1), [""])
    if step["cleanup"]:
        return _replace_each(stream, _BEFORE_DO_NOT | {" do not": " don't"} | _AFTER_DO_NOT)
    return stream


def bpe(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    ends = match_ends(stream.codes, regex_syntax.literal(step["suffix"]), unicode)
    token_end = next_true(~stream.is_text)
    is_last = ((stream.codes == ROW) | (following(stream.codes, ROW) == ROW))[token_end]
    return stream.replace(ends, [" ", ""], where(is_last, 1, 0))


def strip(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    """Take up to `start` and `stop` copies of a character off each token's ends."""
    other, positions = stream.codes != ord(step["content"]), arange(stream.length)
    left, right = last_true(other), next_true(other)
    leading = ~stream.is_text[left] & (positions - left <= step["start"])
    trailing = ~stream.is_text[right] & (right - positions <= step["stop"])
    return stream.keep(other | ~(leading | trailing))


def fuse(stream: Stream, *_: object) -> Stream:
    return stream.keep(stream.codes != SPLIT)


def join_with_spaces(stream: Stream) -> Stream:
    """What happens when there is no decoder."""
    return stream.insert(_opens_later_token(stream), ord(" "))


def clean_up_spaces(stream: Stream) -> Stream:
    """transformers' `clean_up_tokenization_spaces`."""
    return _replace_each(stream, _BEFORE_DO_NOT | _AFTER_DO_NOT)


def _opens_later_token(stream: Stream) -> Array:
    return (previous(stream.codes, ROW) == SPLIT) & (stream.codes != ROW)


def _replace_each(stream: Stream, replacements: Mapping[str, str]) -> Stream:
    """One replacement after another. A loop over them keeps the graph small."""
    longest = max(map(len, replacements))
    patterns = table([code_points(text) + [-1] * (longest - len(text)) for text in replacements])
    lengths = table([len(text) for text in replacements])

    def replace_one(number: Array, codes: Array, origins: Array) -> list[Array]:
        positions, length = arange(codes.size()), lengths[number]
        windows = pad(codes, 0, longest, ROW)[positions[:, None] + arange(longest)]
        ends = where((windows == patterns[number]).sum(1) == length, positions + length, -1)
        return [number + 1, *Stream(codes, origins).replace(ends, [*replacements.values()], number)]

    _, *done = while_loop(lambda n, *_: n < len(replacements), replace_one, [scalar(0), *stream])
    return Stream(*done)


DECODERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "BPEDecoder": bpe,
    "ByteFallback": lambda stream, *_: decode_bytes(stream),
    "ByteLevel": lambda stream, *_: from_alphabet(stream),
    "Fuse": fuse,
    "Metaspace": metaspace,
    "Replace": replace,
    "Strip": strip,
    "WordPiece": wordpiece,
}
