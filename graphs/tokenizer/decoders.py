"""Decoders, keyed by their `type`. They get each token's text, with a `SPLIT` mark after it."""

from collections.abc import Callable, Mapping

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, pad, scalar, table, where
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import replace
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream, code_points

_CLEAN_UP = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


def metaspace(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    meta = stream.codes == ord(step["replacement"])
    spaced = stream.with_codes(where(meta, ord(" "), stream.codes))
    if step["prepend_scheme"] == "never":
        return spaced
    in_first_token = stream.codes[last_true(~stream.is_text)] == ROW
    return spaced.keep(~(meta & in_first_token))


def fuse(stream: Stream) -> Stream:
    return stream.keep(stream.codes != SPLIT)


def clean_up_spaces(stream: Stream) -> Stream:
    """transformers' `clean_up_tokenization_spaces`."""
    return _replace_each(stream, {text: text.strip() for text in _CLEAN_UP})


def _replace_each(stream: Stream, replacements: Mapping[str, str]) -> Stream:
    """One replacement after another. A loop over them keeps the graph small."""
    longest = max(map(len, replacements))
    patterns = table([code_points(text) + [-1] * (longest - len(text)) for text in replacements])
    lengths = table([len(text) for text in replacements])

    def replace_one(number: Array, codes: Array, origins: Array) -> list[Array]:
        pattern, positions = patterns[number], arange(codes.size())
        windows = pad(codes, 0, longest, ROW)[positions[:, None] + arange(longest)]
        ends = where(
            (windows == pattern).sum(1) == lengths[number], positions + lengths[number], -1
        )
        return [number + 1, *Stream(codes, origins).replace(ends, [*replacements.values()], number)]

    _, *done = while_loop(lambda n, *_: n < len(replacements), replace_one, [scalar(0), *stream])
    return Stream(*done)


DECODERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "Metaspace": metaspace,
    "Replace": replace,
}
