"""The pre-tokenizers, which split a text into the words that the model then tokenizes one by one.

Each is a function that puts `SPLIT` markers into a `Tape`, and `PRE_TOKENIZERS` finds it by its
`type` in `tokenizer.json`. Start with `split.py`, which has the splitting that the others use.
"""

from collections.abc import Callable

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers import (
    byte_level,
    digits,
    metaspace,
    punctuation,
    split,
    whitespace,
)
from onnxbake.graphs.tokenizer.tape import Tape

PRE_TOKENIZERS: dict[str, Callable[[Tape, Step, Unicode], Tape]] = {
    "BertPreTokenizer": punctuation.bert,
    "ByteLevel": byte_level.pre_tokenize,
    "Digits": digits.pre_tokenize,
    "Metaspace": metaspace.pre_tokenize,
    "Punctuation": punctuation.pre_tokenize,
    "Split": split.pre_tokenize,
    "Whitespace": whitespace.pre_tokenize,
    "WhitespaceSplit": whitespace.whitespace_split,
}
