"""What both operators have in common: their extra tokens, and what they ask of a step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onnxbake.graphs.core.array import Array

MAX_LENGTH = 4096
"""The operators' limit, with the start token."""

Step: TypeAlias = Callable[[Array, Sequence[Array]], tuple[Array, Sequence[Array]]]
"""From generated tokens [rows, time] and a cache, to logits [rows, 1, vocab] and the next cache."""


@dataclass(frozen=True)
class Vocabulary:
    """An operator's vocabulary is the model's and three more entries."""

    model_size: int

    @property
    def end(self) -> int:
        """The operator's EOS, which is an attribute and so cannot be the caller's."""
        return self.model_size

    @property
    def filler(self) -> int:
        """A token that means nothing."""
        return self.model_size + 1

    @property
    def spare(self) -> int:
        """Never picked. It pads results, and a row that the operator has closed is fed it."""
        return self.model_size + 2

    @property
    def size(self) -> int:
        return self.model_size + 3
