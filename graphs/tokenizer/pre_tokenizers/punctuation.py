"""`Punctuation`, and `BertPreTokenizer`, which is `WhitespaceSplit` followed by `Punctuation`."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_characters
from onnxbake.graphs.tokenizer.pre_tokenizers.whitespace import whitespace_split
from onnxbake.graphs.tokenizer.tape import Tape

_PUNCTUATION = {"type": "Punctuation", "behavior": "Isolated"}
"""Punctuation is whatever this step of the library splits off from letters."""


def pre_tokenize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    return split_on_characters(tape, unicode.isolated_by(_PUNCTUATION, "a"), step["behavior"])


def bert(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    return pre_tokenize(whitespace_split(tape, step, unicode), _PUNCTUATION, unicode)
