"""What both search operators share: their length limit, step signature and extra tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from onnxbake.graphs.core.array import Array

MAX_LENGTH = 4096
"""The longest sequence that the operators accept, including the start token."""

Step: TypeAlias = Callable[[Array, Sequence[Array]], tuple[Array, Sequence[Array]]]
"""From generated tokens [rows, time] and a cache, to logits [rows, 1, vocab] and the next cache."""


@dataclass(frozen=True)
class OperatorVocabulary:
    """The vocabulary that an operator sees: the model's tokens, and three more."""

    model_size: int

    @property
    def eos(self) -> int:
        """The operator's EOS, which the step offers in place of the real one.

        The operator takes its EOS as an attribute, so that cannot be the caller's `eos_token_id`.
        """
        return self.model_size

    @property
    def filler(self) -> int:
        """The token that a dummy beam repeats. See `beams.py`."""
        return self.model_size + 1

    @property
    def pad(self) -> int:
        """Never picked. It pads results, and the operator feeds it to rows that it has ended."""
        return self.model_size + 2

    @property
    def size(self) -> int:
        return self.model_size + 3
