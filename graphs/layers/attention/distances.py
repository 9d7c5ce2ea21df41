"""The terms that DeBERTa adds to an attention score, for the distance from its query to its key.

Each query is multiplied by the keys of all the distances that occur, and each key by their queries.
A score then picks the product for its own distance. A short text has few distances, so the tables
are first cut to those.
"""

import operator
from functools import reduce

from onnxbake.graphs.core.array import INT32, INT64, Array
from onnxbake.graphs.core.functions import clip, table, take_along
from onnxbake.graphs.description.transformer import Attention, RelativePositions
from onnxbake.graphs.layers.attention.operators import AttentionOperators, split_heads
from onnxbake.graphs.layers.initializers import stored


def distance_rows(offsets: Array, relative: RelativePositions) -> Array:
    """Return the row of the tables for each offset, which is a key's position minus a query's."""
    reach = len(relative.rows) // 2
    return table(relative.rows)[clip(offsets, -reach, reach) + reach].astype(INT32)


def distance_scores(
    operators: AttentionOperators, query: Array, key: Array, rows: Array, part: Attention
) -> Array:
    """Return what to add to the scores, as [texts, heads, queries, keys].

    `query` and `key` are as `operators.attend` takes them. `rows` [1, 1, queries, keys] holds the
    `distance_rows`.
    """
    relative, heads = part.relative_positions, part.heads
    assert relative is not None
    first = rows.min()
    used = slice(first.astype(INT64), rows.max().astype(INT64) + 1)
    rows = (rows - first).expand(key.size(0), heads.count, 1, 1)
    terms = []
    if relative.keys is not None:  # The query already has the attention's scale.
        keys = stored(relative.keys)[:, used][None]
        terms.append(take_along(operators.scores(split_heads(query, heads), keys, heads), rows, 3))
    if relative.queries is not None:
        queries = stored(relative.queries.scaled(heads.scale))[:, used][None]
        terms.append(take_along(operators.scores(queries, key, heads), rows, 2))
    return reduce(operator.add, terms)
