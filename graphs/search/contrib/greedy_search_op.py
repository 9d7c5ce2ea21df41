"""The plumbing of `com.microsoft.GreedySearch`: its subgraph and its fixed names.

The operator is made for GPT-2, but it hands each cache back unread. So the keys and the values
need not be stacked, and one more cache can carry the tokens, of which it feeds only the last.
"""

import onnx_ir as ir

from onnxbake.graphs.core.array import FLOAT, INT32, INT64, Array, call_contrib, constant, op
from onnxbake.graphs.core.control import placeholder, subgraph
from onnxbake.graphs.core.functions import concat, full, where
from onnxbake.graphs.model import CacheShape
from onnxbake.graphs.search.contrib.vocabulary import Step, Vocabulary


def greedy_search(
    step: Step, vocabulary: Vocabulary, shape: CacheShape, rows: Array, new_tokens: Array
) -> Array:
    """Returns the tokens [rows, new_tokens], with `spare` from the `end` on."""
    (sequences,) = call_contrib(
        "GreedySearch",
        full([rows, 1], 0).astype(INT32),
        (new_tokens + 1).astype(INT32)[None],
        constant([0], INT32),
        model_type=0,
        decoder=_decoder(step, vocabulary, shape),
        eos_token_id=vocabulary.end,
        pad_token_id=vocabulary.spare,
    )
    tokens = sequences.declare(INT32, 2)[:, 1:].astype(INT64)
    # When all rows have ended, the operator leaves the rest of its output unwritten.
    return where((tokens == vocabulary.spare).cumsum(1) > 0, vocabulary.spare, tokens)


def _decoder(step: Step, vocabulary: Vocabulary, shape: CacheShape) -> ir.Graph:
    """Every past starts with the shape that is stated for the first, which the history keeps."""
    numbers, (_, heads, head_size) = range(2 * shape.layers + 1), shape

    def body(last: Array, _positions: Array, _mask: Array, *pasts: Array) -> list[Array]:
        earlier, *cache = pasts
        history = concat([earlier[0, :, 0, :, 0], last.astype(FLOAT)], axis=1)
        # The empty caches of the first step have a first axis of 2, and later ones have 1.
        cache = [op.Reshape(x, op.Shape(x, start=1), allowzero=1).declare(FLOAT, 4) for x in cache]
        logits, longer = step(history[:, 1:].astype(INT64), cache)
        history = history[None, :, None, :, None].expand(2, 1, heads, 1, head_size)
        return [logits, history, *(x[None] for x in longer)]

    names = ["input_ids", "position_ids", "attention_mask"]
    inputs = [placeholder(INT32, [None] * 2, name) for name in names]
    inputs.append(placeholder(FLOAT, [2, None, heads, None, head_size], "past_0"))
    inputs += [placeholder(FLOAT, [None] * 5, f"past_{number}") for number in numbers[1:]]
    graph = subgraph("step", inputs, body)
    names = ["logits", *(f"present_{number}" for number in numbers)]
    for value, name in zip(graph.outputs, names, strict=True):
        value.name = name
    graph.outputs[0].shape = ir.Shape([None, 1, vocabulary.size])
    return graph
