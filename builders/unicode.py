"""Answers the tokenizer compiler's questions about Unicode by asking the `tokenizers` library."""

import json
from functools import cache

import numpy as np
import regex
import tokenizers

from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import CodeMask, Step


class TokenizersUnicode:
    def matching(self, char_class: str) -> CodeMask:
        return _matching(char_class)

    def having(self, prop: str) -> CodeMask:
        return _having(prop)

    def normalize(self, normalizer: Step, text: str) -> str:
        empty = json.loads(tokenizers.Tokenizer(tokenizers.models.BPE()).to_str())
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(empty | {"normalizer": normalizer}))
        return str(tokenizer.normalizer.normalize_str(text))


@cache
def _matching(char_class: str) -> CodeMask:
    try:
        others = tokenizers.Regex(f"(?:(?!{char_class})[\\s\\S])+")
    except Exception as error:  # The library raises no narrower one.
        raise UnsupportedError(f"the tokenizer's character class {char_class}") from error
    return _mask(tokenizers.normalizers.Replace(others, "").normalize_str(_every_character()))


@cache
def _having(prop: str) -> CodeMask:
    return _mask(regex.sub(rf"\P{{{prop}}}+", "", _every_character()))


@cache
def _every_character() -> str:
    return "".join(map(chr, [*range(0xD800), *range(0xE000, ROW)]))


def _mask(characters: str) -> CodeMask:
    mask = np.zeros(ROW, np.bool_)
    mask[np.frombuffer(characters.encode("utf-32-le"), "<u4")] = True
    return mask
