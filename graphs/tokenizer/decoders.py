"""Decoders, keyed by their `type`. They get each token's text, with a `SPLIT` mark after it."""

from collections.abc import Callable

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import replace
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream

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


def clean_up_spaces(stream: Stream, unicode: Unicode) -> Stream:
    """transformers' `clean_up_tokenization_spaces`."""
    for text in _CLEAN_UP:
        stream = replace(stream, {"pattern": {"String": text}, "content": text.strip()}, unicode)
    return stream


DECODERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "Metaspace": metaspace,
    "Replace": replace,
}
