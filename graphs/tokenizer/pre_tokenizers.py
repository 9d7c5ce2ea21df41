"""Pre-tokenizers, keyed by their `type`. They put `SPLIT` marks between words."""

from collections.abc import Callable

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables import member


def whitespace_split(stream: Stream, _step: Step, unicode: Unicode) -> Stream:
    space = member(unicode.having("White_Space"), stream.codes)
    return stream.with_codes(where(space, SPLIT, stream.codes))


def metaspace(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    meta = ord(step["replacement"])
    stream = stream.with_codes(where(stream.codes == ord(" "), meta, stream.codes))
    if step["prepend_scheme"] != "never":
        bare = stream.opens_piece & (stream.codes != meta)
        first_only = step["prepend_scheme"] == "first"
        stream = stream.insert(bare & (stream.origins == 0) if first_only else bare, meta)
    if step["split"]:
        inner = (stream.codes == meta) & ~stream.opens_piece
        return stream.when(inner.any(), lambda: stream.insert(inner, SPLIT))
    return stream


PRE_TOKENIZERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "Metaspace": metaspace,
    "WhitespaceSplit": whitespace_split,
}
