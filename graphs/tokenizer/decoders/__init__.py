"""Decoders, keyed by their `type`. They get each token's text, with a `SPLIT` mark after it."""

from collections.abc import Callable

from onnxbake.graphs.tokenizer.decoders import (
    bpe,
    byte_fallback,
    byte_level,
    join,
    metaspace,
    strip,
    wordpiece,
)
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.normalizers.replace import replace
from onnxbake.graphs.tokenizer.stream import Stream

DECODERS: dict[str, Callable[[Stream, Step, Unicode], Stream]] = {
    "BPEDecoder": bpe.decode,
    "ByteFallback": byte_fallback.decode,
    "ByteLevel": byte_level.decode,
    "Fuse": join.fuse,
    "Metaspace": metaspace.decode,
    "Replace": replace,
    "Strip": strip.decode,
    "WordPiece": wordpiece.decode,
}
