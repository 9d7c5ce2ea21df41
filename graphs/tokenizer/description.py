"""What the compiler reads: a `tokenizers` description, and facts about Unicode."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.errors import UnsupportedError

Step: TypeAlias = Mapping[str, Any]
"""One object of the description, such as `{"type": "Metaspace", "replacement": "▁"}`."""

CodeMask: TypeAlias = npt.NDArray[np.bool_]
"""One flag for each code point."""

Compiler = TypeVar("Compiler", bound=Callable[..., Any])


class Unicode(Protocol):
    """Unicode as the source tokenizer sees it. Its tables differ in age from Python's."""

    def matching(self, char_class: str) -> CodeMask:
        r"""The characters that a class of the tokenizer's regex engine matches, such as `\p{L}`."""

    def having(self, prop: str) -> CodeMask:
        """The characters with a property, such as `Grapheme_Cluster_Break=Extend`."""

    def set_apart(self, pre_tokenizer: Step, neighbour: str) -> CodeMask:
        """The characters that a pre-tokenizer makes words of their own, between two `neighbour`."""

    def mapping(self, normalizer: Step) -> Mapping[int, str]:
        """What a normalizer makes of each character alone, for those that it changes."""

    def normalize(self, normalizer: Step, text: str) -> str: ...


def steps(stage: Step | None) -> Iterator[Step]:
    """The steps of a stage in order, with every `Sequence` opened."""
    if stage is None:
        return
    if stage["type"] != "Sequence":
        yield stage
        return
    (children,) = (value for key, value in stage.items() if key != "type")
    for child in children:
        yield from steps(child)


def compiler_for(step: Step, compilers: Mapping[str, Compiler], stage: str) -> Compiler:
    if step["type"] not in compilers:
        known = ", ".join(sorted(compilers))
        raise UnsupportedError(f"the tokenizer's {stage} {step['type']} (supported: {known})")
    return compilers[step["type"]]
