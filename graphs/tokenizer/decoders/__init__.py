"""The decoders, which turn the texts of tokens back into readable text.

Each is a function from a `Tape` to a `Tape`, in which a `SPLIT` marker follows each token.
`DECODERS` finds it by its `type` in `tokenizer.json`. `metaspace.py` is a short one to start with.
`join.py` and `cleanup.py` also have what `GraphTokenizer.decode` does around these steps,
and `unsettled.py` what it holds back of a text that is still being generated.
"""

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
from onnxbake.graphs.tokenizer.tape import Tape

DECODERS: dict[str, Callable[[Tape, Step, Unicode], Tape]] = {
    "BPEDecoder": bpe.decode,
    "ByteFallback": byte_fallback.decode,
    "ByteLevel": byte_level.decode,
    "Fuse": join.fuse,
    "Metaspace": metaspace.decode,
    "Replace": replace,
    "Strip": strip.decode,
    "StripAfter": strip.decode_after,
    "StripSpaces": replace,  # Its pattern matches only the spaces at the ends of a text.
    "WordPiece": wordpiece.decode,
}
