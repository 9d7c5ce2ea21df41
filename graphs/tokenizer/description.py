"""What the compiler reads: a tokenizer's description, and facts about Unicode.

A description is the JSON of `tokenizer.json`. Each of its stages, such as `normalizer`, is null,
one step, or a `Sequence` of steps.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.errors import UnsupportedError

Step: TypeAlias = Mapping[str, Any]
"""One object of the description, such as `{"type": "Metaspace", "replacement": "▁"}`."""

CodeMask: TypeAlias = npt.NDArray[np.bool_]
"""A set of characters, as one boolean for each code point."""


Compiler = TypeVar("Compiler", bound=Callable[..., Any])


class Unicode(Protocol):
    """Unicode as the source tokenizer sees it, which may be another version than Python's.

    Graph code may not import `tokenizers`, so `builders/tokenizers/unicode.py` implements this.
    """

    def in_class(self, char_class: str) -> CodeMask:
        r"""The characters that a class of the tokenizer's regex engine matches, such as `\p{L}`."""

    def with_property(self, prop: str) -> CodeMask:
        """The characters with a property, such as `Grapheme_Cluster_Break=Extend`."""

    def isolated_by(self, pre_tokenizer: Step, neighbour: str) -> CodeMask:
        """The characters that a pre-tokenizer splits off when `neighbour` is on both sides."""

    def character_map(self, normalizer: Step) -> Mapping[int, str]:
        """What a normalizer makes of each character alone, for the characters that it changes."""

    def normalize(self, normalizer: Step, text: str) -> str: ...


def steps(stage: Step | None) -> Iterator[Step]:
    """The steps of a stage in order, with nested `Sequence` steps flattened."""
    if stage is None:
        return
    if stage["type"] != "Sequence":
        yield stage
        return
    (children,) = (value for key, value in stage.items() if key != "type")
    for child in children:
        yield from steps(child)


def compiler_for(step: Step, compilers: Mapping[str, Compiler], stage: str) -> Compiler:
    """The entry of `compilers` for the step's `type`. An unknown type is refused by name."""
    if step["type"] not in compilers:
        known = ", ".join(sorted(compilers))
        raise UnsupportedError(f"the tokenizer's {stage} {step['type']} (supported: {known})")
    return compilers[step["type"]]
