"""What a transformer is made of. A model family fills these dataclasses in from a checkpoint.

A `Transformer` has one or two `Stack`s of `Block`s, and each block has a `Mixer`, such as
`Attention`, and a `FeedForward`. The leaves are `Weight`s, whose values stay on disk until they are
needed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float32]


@dataclass(frozen=True)
class Weight:
    """A tensor whose values are read only when the bundle is saved.

    The name identifies it: weights with the same name, such as tied embeddings, are stored once.
    """

    name: str
    shape: tuple[int, ...]
    read: Callable[[], Floats]

    @staticmethod
    def full(shape: tuple[int, ...], value: float) -> "Weight":
        name = f"{value}_{'x'.join(map(str, shape))}"
        return Weight(name, shape, lambda: np.full(shape, value, np.float32))

    @staticmethod
    def stacked(weights: "Sequence[Weight]", name: str | None = None) -> "Weight":
        """Concatenate weights along their first axis, so that one matmul can apply them all."""
        first, *others = weights
        if not others:
            return first
        shape = sum(weight.shape[0] for weight in weights), *first.shape[1:]
        name = name or f"{first.name}.and_{len(others)}"
        return Weight(name, shape, lambda: np.concatenate([weight.read() for weight in weights]))

    def scaled(self, factor: float) -> "Weight":
        if factor == 1:
            return self
        name = f"{self.name}.times_{factor}"
        return Weight(name, self.shape, lambda: self.read() * np.float32(factor))

    def changed(self, suffix: str, change: Callable[[Floats], Floats]) -> "Weight":
        """Return the weight of the same shape that `change` makes of this one."""
        return Weight(f"{self.name}.{suffix}", self.shape, lambda: change(self.read()))

    def transposed(self) -> "Weight":
        return Weight(f"{self.name}.T", self.shape[::-1], lambda: self.read().T)

    def rows(self, start: int, stop: int) -> "Weight":
        shape = (stop - start, *self.shape[1:])
        return Weight(f"{self.name}.{start}", shape, lambda: self.read()[start:stop])


@dataclass(frozen=True)
class Linear:
    """`x @ weight.T + bias`, as in `torch.nn.Linear`."""

    weight: Weight
    """[outputs, inputs]"""

    bias: Weight | None = None

    input_form: Literal["plain", "rotated", "normalized"] = "plain"
    """Set by `quantization.folding`, once it has rotated both `x` and the weight at bake time.

    A normalized input is rotated too, and each of its tokens has the mean square 1.
    """

    @staticmethod
    def stacked(*linears: "Linear") -> "Linear":
        """Return one layer whose output is those of `linears` side by side."""
        weight = Weight.stacked([linear.weight for linear in linears])
        (input_form,) = {linear.input_form for linear in linears}
        if all(linear.bias is None for linear in linears):
            return Linear(weight, None, input_form)
        biases = [linear.bias or Weight.full(linear.weight.shape[:1], 0) for linear in linears]
        return Linear(weight, Weight.stacked(biases, f"{weight.name}.bias"), input_form)

    def split(self, count: int) -> "list[Linear]":
        """Undo `stacked`, for `count` layers of equal size."""
        size = self.weight.shape[0] // count
        bounds = ((number * size, (number + 1) * size) for number in range(count))
        return [Linear(self.weight.rows(*it), self.bias and self.bias.rows(*it)) for it in bounds]

    def reordered(self, order: npt.NDArray[np.intp]) -> "Linear":
        """Return the layer whose outputs are those of this one, in the given order."""

        def reorder(weight: Weight) -> Weight:
            return weight.changed("reordered", lambda values: values[order])

        return Linear(reorder(self.weight), self.bias and reorder(self.bias))

    def scaled(self, factor: float) -> "Linear":
        bias = self.bias and self.bias.scaled(factor)
        return replace(self, weight=self.weight.scaled(factor), bias=bias)


@dataclass(frozen=True)
class Norm:
    """Layer normalization if it has a bias, and RMS normalization if it has none."""

    weight: Weight
    bias: Weight | None
    epsilon: float

    rotates_first: bool = False
    """Set by `quantization.folding` on the norms at which the residual stream changes its basis."""

    def plus_one(self) -> "Norm":
        """Return the norm of a family that stores each weight as its difference from 1."""
        return replace(self, weight=self.weight.changed("plus_1", lambda values: values + 1))


@dataclass(frozen=True)
class Heads:
    """The number and size of an attention layer's heads."""

    count: int
    key_value_count: int
    """The number of key and value heads, which is below `count` in grouped-query attention."""

    size: int
    scale: float
    """The factor on the attention scores, usually `size ** -0.5`."""

    @property
    def group_size(self) -> int:
        """How many query heads share a key head."""
        return self.count // self.key_value_count


@dataclass(frozen=True)
class LongRotary:
    """The other frequencies that LongRoPE has for an input of more than `threshold` tokens."""

    threshold: int
    frequencies: Floats


@dataclass(frozen=True)
class Rotary:
    """Rotary position embeddings (RoPE), which are applied to queries and keys."""

    frequencies: Floats
    """The angle per position, which transformers calls `inv_freq`.

    There is one for each pair of values that is rotated. Any further values of a head are not.
    """

    magnitude: float = 1.0
    """The factor on the cosines and sines, which transformers calls `attention_factor`."""

    long: LongRotary | None = None

    stretched_length: int = 0
    """The positions that YaRN makes of the original ones, which may be more than the config's."""


@dataclass(frozen=True, eq=False)
class RelativePositions:
    """DeBERTa's disentangled attention, in which a distance has a key and a query of its own.

    A score gets two more terms: its query times the key of its distance, and its key times the
    query of its distance. Only an encoder may have this.
    """

    rows: npt.NDArray[np.int64]
    """The row of the tables for each `key position - query position`, as in `relative_bias`."""

    keys: Weight | None
    queries: Weight | None
    """The tables, both [heads, rows, head size]. At most one is left out."""


@dataclass(frozen=True, kw_only=True)
class Sublayer:
    """A part of a block, whose result is added to the residual stream."""

    norm: Norm | None
    """`Stack.final_norm` says where it goes. The first block of ModernBERT has none."""

    output_norm: Norm | None = None
    """Gemma's further norm, of the result before it is added."""


@dataclass(frozen=True, kw_only=True)
class Attention(Sublayer):
    """Self-attention or cross-attention."""

    heads: Heads
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    query_norm: Norm | None = None
    key_norm: Norm | None = None
    """RMS norms of each head, before any rotary embedding. Self-attention has both or neither."""

    rotary: Rotary | None = None

    relative_bias: Weight | None = None
    """T5's bias on the scores, [2 * max_distance + 1, heads], by `key position - query position`.

    The rows run from `-max_distance` to `max_distance`. A key that is farther away gets the first
    or the last row.
    """

    relative_positions: RelativePositions | None = None

    window: int | None = None
    """With a sliding window, a token sees only the keys that are fewer positions away than this."""

    soft_cap: float | None = None
    """If set, the scores become `soft_cap * tanh(scores / soft_cap)`."""

    gate: Linear | None = None
    """If set, the heads' results are multiplied by `sigmoid(gate(x))` before `output`."""


@dataclass(frozen=True)
class Convolution:
    """A causal convolution over time, in which each channel has its own kernel."""

    kernel: Weight
    """[channels, 1, size], as in `torch.nn.Conv1d`. The last value is for the token itself."""

    bias: Weight | None = None


@dataclass(frozen=True, kw_only=True)
class ShortConvolution(Sublayer):
    """LFM2's `output(c * convolution(b * x))`, where `input` gives b, c and x side by side."""

    input: Linear
    convolution: Convolution
    output: Linear


@dataclass(frozen=True, kw_only=True)
class GatedDeltaNet(Sublayer):
    """Linear attention, in which each head keeps a matrix that maps keys to values.

    At each token the matrix decays, and is then corrected towards the token's value for its key.
    """

    key_heads: int
    value_heads: int
    key_size: int
    value_size: int

    query_key_value: Linear
    """Its outputs pass through the `convolution` and the `activation`."""

    convolution: Convolution
    activation: str

    beta: Linear
    """For each value head, the sigmoid of this is the share of the correction that is made."""

    time_step: Linear
    decay_rate: Weight
    """Each value head's matrix decays by the factor `exp(-decay_rate * softplus(time_step(x)))`."""

    head_norm: Norm
    gate: Linear
    """Each head's result is normalized, and multiplied by `silu(gate(x))` before `output`."""

    output: Linear


Mixer: TypeAlias = Attention | ShortConvolution | GatedDeltaNet
"""The sublayer through which a token sees others. Only a decoder alone may have the last two."""


@dataclass(frozen=True, kw_only=True)
class FeedForward(Sublayer):
    """`down(activation(gate(x)) * up(x))`, or with no gate, `down(activation(up(x)))`."""

    activation: str
    """The name that transformers has for it, such as "gelu_new"."""

    up: Linear
    down: Linear
    gate: Linear | None = None


@dataclass(frozen=True, kw_only=True)
class Bypass(Sublayer):
    """A convolution that reads the input of a stack's first block, and is added to its output."""

    linear: Linear
    """Its input is a token between equally many neighbours, which are 0 outside of the text."""

    activation: str


@dataclass(frozen=True)
class Block:
    """One layer of a stack: the mixer, then any cross-attention, then the feed-forward."""

    mixer: Mixer
    feed_forward: FeedForward
    cross_attention: Attention | None = None


@dataclass(frozen=True)
class PositionTable:
    """Absolute position embeddings: row `offset + position` is added to a token's embedding."""

    table: Weight
    offset: int = 0
    padding_id: int | None = None
    """If set, this token gets row `padding_id` and does not count as a position, as in fairseq."""


@dataclass(frozen=True, kw_only=True)
class Stack:
    """An encoder or a decoder."""

    embedding: Weight
    blocks: Sequence[Block]
    final_norm: Norm | None
    """The norm after the last block, which also decides where the blocks' own norms go.

    If there is one, the stack is pre-norm: `x + sublayer(norm(x))`. If there is none, it is
    post-norm: `norm(x + sublayer(x))`.
    """

    positions: PositionTable | None = None
    embedding_scale: float = 1.0
    embedding_norm: Norm | None = None
    token_types: Weight | None = None
    """BERT's token type embeddings, [types, width]."""

    bypass: Bypass | None = None
    """Only a post-norm encoder may have one, as DeBERTa-v2 does."""

    @property
    def short_context(self) -> int | None:
        """The length past which LongRoPE changes its frequencies, if any block has that."""
        rotaries = (it.mixer.rotary for it in self.blocks if isinstance(it.mixer, Attention))
        return min((it.long.threshold for it in rotaries if it and it.long), default=None)


@dataclass(frozen=True)
class FrameConvolution:
    """`torch.nn.Conv1d` over the frames of speech, padded by half its kernel, and an activation."""

    kernel: Weight
    """[outputs, inputs, size]"""

    bias: Weight
    stride: int
    activation: str


@dataclass(frozen=True, kw_only=True)
class Transformer:
    """A model that generates text: an encoder-decoder, or a decoder alone."""

    encoder: Stack | None
    decoder: Stack
    head: Linear
    max_positions: int | None
    """The longest sequence that a stack can take, or `None` if there is no limit, as in T5."""

    output_scale: float = 1.0
    """The factor on the decoder's output, before `head` turns it into logits."""

    logits_soft_cap: float | None = None
    """If set, the logits become `logits_soft_cap * tanh(logits / logits_soft_cap)`."""

    frame_convolutions: Sequence[FrameConvolution] = ()
    """If there are any, the encoder reads the features of speech through them, and no tokens.

    Its `embedding` then has a row for each position of their result, and is added to that.
    """


def with_name_prefix(model: Transformer, prefix: str) -> Transformer:
    """Return `model` with `prefix` before the name of each weight."""

    def renamed(part: Any) -> Any:
        if isinstance(part, Weight):
            return replace(part, name=prefix + part.name)
        if isinstance(part, list | tuple):
            return list(map(renamed, part))
        if is_dataclass(part) and not isinstance(part, type):
            return replace(part, **{name: renamed(value) for name, value in vars(part).items()})
        return part

    result: Transformer = renamed(model)
    return result


def weights_of(part: object) -> Iterator[Weight]:
    """Yield every weight in a part of a description, or in a list of such parts."""
    if isinstance(part, Weight):
        yield part
    elif is_dataclass(part) or isinstance(part, list):
        for inner in part if isinstance(part, list) else vars(part).values():
            yield from weights_of(inner)
