"""Step."""

from onnxbake.graphs.tokenizer.byte_level import to_alphabet
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_pattern
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.stream import Stream

_BYTE_LEVEL_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
"""Part of the definition of `ByteLevel`, whose description has no pattern."""


def pre_tokenize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    if step["add_prefix_space"]:
        stream = stream.insert(stream.opens_piece & (stream.codes != ord(" ")), ord(" "))
    if step["use_regex"]:
        stream = split_on_pattern(stream, syntax.parse(_BYTE_LEVEL_WORDS), unicode, "Isolated")
    return to_alphabet(stream)
