"""`Punctuation`, and `BertPreTokenizer`, which is `WhitespaceSplit` followed by `Punctuation`."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_characters
from onnxbake.graphs.tokenizer.pre_tokenizers.whitespace import whitespace_split
from onnxbake.graphs.tokenizer.stream import Stream

_PUNCTUATION = {"type": "Punctuation", "behavior": "Isolated"}
"""Punctuation is whatever this step of the library splits off from letters."""


def pre_tokenize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return split_on_characters(stream, unicode.isolated_by(_PUNCTUATION, "a"), step["behavior"])


def bert(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return pre_tokenize(whitespace_split(stream, step, unicode), _PUNCTUATION, unicode)
