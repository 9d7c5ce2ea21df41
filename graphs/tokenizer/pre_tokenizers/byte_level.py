"""`ByteLevel`: splits with GPT-2's pattern, and writes each byte in the byte-level alphabet."""

from onnxbake.graphs.tokenizer.byte_level import to_alphabet
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_pattern
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.stream import Stream

_BYTE_LEVEL_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
"""GPT-2's pattern. It is built into the library, so the step's description does not hold it."""


def pre_tokenize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    if step["add_prefix_space"]:
        stream = stream.insert(stream.is_word_start & (stream.codes != ord(" ")), ord(" "))
    if step["use_regex"]:
        stream = split_on_pattern(stream, syntax.parse(_BYTE_LEVEL_WORDS), unicode, "Isolated")
    return to_alphabet(stream)
