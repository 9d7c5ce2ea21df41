"""What a model that only reads text is made of: an encoder, and the layers that follow it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from onnxbake.graphs.description.transformer import Linear, Norm, Stack

PoolingMode: TypeAlias = Literal[
    "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"
]
"""How the hidden states of a text become one vector. The names are sentence-transformers'."""


@dataclass(frozen=True, kw_only=True)
class Decoder:
    """A second stack that reads the same text, one token late, and attends to the first stack."""

    stack: Stack
    start_token_id: int
    """What it reads in the first place. It never reads the text's last token."""


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """A stack that gives each token of a text a hidden state."""

    stack: Stack
    max_positions: int
    extrapolates: bool = False
    """Whether it can read more than `max_positions` tokens, which is then only its default."""

    is_causal: bool = False
    """Whether a token sees only earlier ones, as in a decoder that serves as an encoder."""

    decoder: Decoder | None = None
    """If there is one, as in BART, the model's hidden states are the decoder's."""

    last_token_id: int | None = None
    """The token with which the tokenizer must end each text, if the head looks for that one."""

    @property
    def vocab_size(self) -> int:
        return self.stack.embedding.shape[0]

    @property
    def width(self) -> int:
        return self.stack.embedding.shape[1]


@dataclass(frozen=True)
class Activation:
    name: str
    """The name that transformers has for it, such as "tanh"."""


@dataclass(frozen=True)
class Softmax:
    """Turns logits into probabilities that add up to 1."""


@dataclass(frozen=True)
class Normalize:
    """Scales a vector to the length 1."""


@dataclass(frozen=True)
class Truncate:
    """Keeps the first `size` values of a vector, as a Matryoshka embedding allows."""

    size: int


Head: TypeAlias = Sequence[Linear | Norm | Activation | Softmax | Normalize | Truncate]
"""Layers that are applied in turn, to the vector of each text or of each token."""


@dataclass(frozen=True)
class Pooler:
    """Makes one vector of a text. The vectors of several `modes` are put side by side."""

    modes: Sequence[PoolingMode]
    head: Head
    padding_id: int | None = None
    """If set, a text ends before any run of this token at its end. The model must be causal."""

    def then(self, head: Head) -> "Pooler":
        """Return this pooler with more layers at its end."""
        return replace(self, head=[*self.head, *head])
