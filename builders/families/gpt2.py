"""GPT-2: a pre-norm decoder with learned positions. It is the shortest example of a family."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from onnxbake.builders.checkpoint.config import from_json, head_size, refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    FeedForward,
    Heads,
    Linear,
    PositionTable,
    Stack,
    Transformer,
)

_HEAD = "lm_head.weight"


@dataclass(frozen=True, kw_only=True)
class Config:
    """The keys of config.json that GPT-2 reads. An `n_inner` of 0 means `4 * n_embd`."""

    attribute_map: ClassVar = {
        "hidden_size": "n_embd",
        "max_position_embeddings": "n_positions",
        "num_attention_heads": "n_head",
        "num_hidden_layers": "n_layer",
    }

    vocab_size: int = 50257
    n_positions: int = 1024
    n_embd: int = 768
    n_layer: int = 12
    n_head: int = 12
    n_inner: int = 0
    activation_function: str = "gelu_new"
    layer_norm_epsilon: float = 1e-5
    scale_attn_weights: bool = True
    scale_attn_by_inverse_layer_idx: bool = False
    tie_word_embeddings: bool = True


def describe(config_json: Mapping[str, Any], weights: Weights) -> Transformer:
    refuse_unless(config_json, add_cross_attention=False)
    config = from_json(Config, config_json)
    weights.rename(lambda name: name.removeprefix("transformer."))
    weights.ignore("h.*.attn.bias", "h.*.attn.masked_bias")  # Causal masks, in old checkpoints.
    shape = config.vocab_size, config.n_embd
    embedding = weights.take(weights.first_of("wte.weight", _HEAD), *shape)
    decoder = Stack(
        embedding=embedding,
        positions=PositionTable(weights.take("wpe.weight", config.n_positions, config.n_embd)),
        blocks=[_block(number, config, weights) for number in range(config.n_layer)],
        final_norm=weights.layer_norm("ln_f", config.n_embd, config.layer_norm_epsilon),
    )
    tied = config.tie_word_embeddings
    head = Linear(weights.tied(_HEAD, embedding) if tied else weights.take(_HEAD, *shape))
    return Transformer(encoder=None, decoder=decoder, head=head, max_positions=config.n_positions)


def _block(number: int, config: Config, weights: Weights) -> Block:
    name = f"h.{number}"
    width = config.n_embd
    inner = config.n_inner or 4 * width
    norm = partial(weights.layer_norm, width=width, epsilon=config.layer_norm_epsilon)

    def linear(part: str, inputs: int, outputs: int, start: int = 0, stop: int = 0) -> Linear:
        """Take the outputs from `start` to `stop`, or by default all, of a `Conv1D` layer.

        GPT-2 stores its matrices transposed, as [inputs, outputs], and has the query, key and
        value projections side by side in one of them.
        """
        weight = weights.take(f"{name}.{part}.weight", inputs, outputs).transposed()
        bias = weights.take(f"{name}.{part}.bias", outputs)
        return Linear(weight.rows(start, stop or outputs), bias.rows(start, stop or outputs))

    size = head_size(width, config.n_head)
    scale = size**-0.5 if config.scale_attn_weights else 1.0
    if config.scale_attn_by_inverse_layer_idx:
        scale /= number + 1
    query, key, value = (
        linear("attn.c_attn", width, 3 * width, n * width, (n + 1) * width) for n in range(3)
    )
    attention = Attention(
        norm=norm(f"{name}.ln_1"),
        heads=Heads(config.n_head, config.n_head, size, scale),
        query=query,
        key=key,
        value=value,
        output=linear("attn.c_proj", width, width),
    )
    feed_forward = FeedForward(
        norm=norm(f"{name}.ln_2"),
        activation=config.activation_function,
        up=linear("mlp.c_fc", width, inner),
        down=linear("mlp.c_proj", inner, width),
    )
    return Block(attention, feed_forward)
