"""Answers the tokenizer compiler's questions about Unicode by asking the `tokenizers` library.

The library is run on every character, so the graph's tables have its version of Unicode. Only
properties come from elsewhere, the `regex` package. Answers are cached by the JSON of the step.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import regex
import tokenizers

from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import CodeMask, Step

_BLOCK = 256
"""How many characters are given to the library in one call."""


class TokenizersUnicode:
    """Implements the `Unicode` protocol of `graphs/tokenizer/description.py`."""

    @staticmethod
    @cache
    def in_class(char_class: str) -> CodeMask:
        """The members of a class, found by having the library delete all other characters."""
        try:
            others = tokenizers.Regex(f"(?:(?!{char_class})[\\s\\S])+")
        except Exception as error:  # The library raises no narrower one.
            raise UnsupportedError(f"the tokenizer's character class {char_class}") from error
        keep_members = tokenizers.normalizers.Replace(others, "").normalize_str
        return _mask("".join(map(keep_members, _blocks())))

    @staticmethod
    @cache
    def with_property(prop: str) -> CodeMask:
        return _mask(regex.sub(rf"\P{{{prop}}}+", "", _every_character()))

    def isolated_by(self, pre_tokenizer: Step, neighbour: str) -> CodeMask:
        return _isolated_by(json.dumps(pre_tokenizer), neighbour)

    def character_map(self, normalizer: Step) -> Mapping[int, str]:
        return _character_map(json.dumps(normalizer))

    def normalize(self, normalizer: Step, text: str) -> str:
        return str(_step("normalizer", json.dumps(normalizer)).normalize_str(text))


@cache
def _step(stage: str, description: str) -> Any:
    """The library's object for one step, which is loaded as a part of an empty tokenizer."""
    empty = json.loads(tokenizers.Tokenizer(tokenizers.models.BPE()).to_str())
    whole = json.dumps(empty | {stage: json.loads(description)})
    return getattr(tokenizers.Tokenizer.from_str(whole), stage)


@cache
def _isolated_by(pre_tokenizer: str, neighbour: str) -> CodeMask:
    split = _step("pre_tokenizer", pre_tokenizer).pre_tokenize_str
    texts = (neighbour.join(["", *block, ""]) for block in _blocks())
    # The characters under test are at the odd offsets, between copies of the neighbour.
    words = (word for text in texts for word in split(text))
    return _mask("".join(word for word, (start, end) in words if end - start == 1 and start % 2))


@cache
def _character_map(normalizer: str) -> Mapping[int, str]:
    normalize = _step("normalizer", normalizer).normalize_str
    changed = (block for block in _blocks() if normalize(block) != block)
    return {ord(c): text for block in changed for c in block if (text := normalize(c)) != c}


def _blocks() -> Iterator[str]:
    characters = _every_character()
    return (characters[start : start + _BLOCK] for start in range(0, len(characters), _BLOCK))


@cache
def _every_character() -> str:
    """All code points but the surrogates, as one string."""
    return "".join(map(chr, [*range(0xD800), *range(0xE000, ROW)]))


def _mask(characters: str) -> CodeMask:
    mask = np.zeros(ROW, np.bool_)
    mask[np.frombuffer(characters.encode("utf-32-le"), "<u4")] = True
    return mask
