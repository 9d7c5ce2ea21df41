"""Builds a `com.microsoft.GreedySearch` node, and the subgraph that it requires.

The operator is made for GPT-2, whose cache stacks each layer's keys and values. But it hands each
cache back unread, so ours need not be stacked. It feeds the subgraph only the last token, so one
more cache, `past_0`, carries the history that the logits processors need.
"""

import onnx_ir as ir

from onnxbake.graphs.core.array import FLOAT, INT32, INT64, Array, call_contrib, constant, op
from onnxbake.graphs.core.control import placeholder, subgraph
from onnxbake.graphs.core.functions import concat, full, where
from onnxbake.graphs.search.contrib.cache_slots import CacheSlots
from onnxbake.graphs.search.contrib.vocabulary import OperatorVocabulary, Step


def greedy_search(
    step: Step, vocabulary: OperatorVocabulary, slots: CacheSlots, rows: Array, new_tokens: Array
) -> Array:
    """Return the tokens [rows, new_tokens], with `pad` in place of EOS and all that follows."""
    (sequences,) = call_contrib(
        "GreedySearch",
        full([rows, 1], 0).astype(INT32),  # input_ids: a start token that the model never sees.
        (new_tokens + 1).astype(INT32)[None],  # max_length
        constant([0], INT32),  # min_length
        model_type=0,  # A decoder alone, as in GPT-2.
        decoder=_decoder(step, vocabulary, slots),
        eos_token_id=vocabulary.eos,
        pad_token_id=vocabulary.pad,
    )
    tokens = sequences.declare(INT32, 2)[:, 1:].astype(INT64)
    # When all rows have ended, the operator leaves the rest of its output unwritten.
    return where((tokens == vocabulary.pad).cumsum(1) > 0, vocabulary.pad, tokens)


def _decoder(step: Step, vocabulary: OperatorVocabulary, slots: CacheSlots) -> ir.Graph:
    """Return the subgraph that wraps `step`, with the input and output names that are required.

    The operator creates every empty cache in the shape that is declared for `past_0`. So the
    history, which is stored there, is broadcast to the shape of a stacked key and value.
    """
    layers, heads, head_size = slots
    numbers = range(2 * layers + 1)

    def body(last: Array, _positions: Array, _mask: Array, *pasts: Array) -> list[Array]:
        earlier, *cache = pasts
        history = concat([earlier[0, :, 0, :, 0], last.astype(FLOAT)], axis=1)
        # The empty caches of the first step have a first axis of 2, and later ones have 1.
        cache = [op.Reshape(x, op.Shape(x, start=1), allowzero=1).declare(FLOAT, 4) for x in cache]
        logits, next_cache = step(history[:, 1:].astype(INT64), cache)
        history = history[None, :, None, :, None].expand(2, 1, heads, 1, head_size)
        return [logits, history, *(x[None] for x in next_cache)]

    names = ["input_ids", "position_ids", "attention_mask"]
    inputs = [placeholder(INT32, [None] * 2, name) for name in names]
    inputs.append(placeholder(FLOAT, [2, None, heads, None, head_size], "past_0"))
    inputs += [placeholder(FLOAT, [None] * 5, f"past_{number}") for number in numbers[1:]]
    graph = subgraph("step", inputs, body, hoists=True)
    names = ["logits", *(f"present_{number}" for number in numbers)]
    for value, name in zip(graph.outputs, names, strict=True):
        value.name = name
    graph.outputs[0].shape = ir.Shape([None, 1, vocabulary.size])
    return graph
