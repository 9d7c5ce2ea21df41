"""Picks one token a row: the likeliest, or a seeded sample.

ONNX's random operators take their seed as an attribute, which a caller cannot set. So each draw
is a hash of the seed, the text's tokens, the sample's number, the step and the token. A text
therefore gets the same sample wherever it is in a batch.
"""

from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    clip,
    maximum,
    minimum,
    take_along,
    top_k,
    top_k_of_many,
    where,
)
from onnxbake.graphs.core.hashing import MASK_32, hash_32, hash_64
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import FLOAT_MAX, FLOAT_TINY
from onnxbake.graphs.search.settings import Settings

_RESOLUTION = 2**24
"""A uniform draw is an odd multiple of 1 over this, which float32 holds exactly."""

_LOWEST_ALLOWED = float(np.nextafter(np.float32(-FLOAT_MAX), np.float32(0)))


RIVALS = 4
"""How many of the best tokens `guess` compares."""

_DISAGREEMENT = 1.4
"""By how much the logits of a small and a large model tend to differ."""


class Draws(NamedTuple):
    """What the random numbers of each row of scores are made from."""

    keys: Array
    """[rows], from `sampling_keys`."""

    steps: Array
    """[rows]: the number of the token to pick."""

    vocab_size: int


@scope("sampling")
def sampling_keys(ids: Array, settings: Settings) -> Array:
    """Return a 32-bit key for each sample, [texts * sequences_per_text]. -1 pads the `ids`."""
    token_hashes = hash_32(hash_32(arange(ids.size(1))) ^ maximum(ids, 0))
    text_hashes = where(ids >= 0, token_hashes, 0).sum(1) & MASK_32
    noise = op.RandomUniformLike(text_hashes.astype(FLOAT), high=float(MASK_32))
    random_seed = noise.astype(INT64) & MASK_32
    keys = hash_32(
        hash_32(text_hashes) ^ where(settings.seeded, hash_64(settings.seeds), random_seed)
    )
    return hash_32(keys[:, None] ^ hash_32(arange(settings.sequences_per_text))).reshape(-1)


@scope("sampling")
def pick(scores: Array, draws: Draws, settings: Settings) -> Array:
    """Return one token for each row of `scores` [rows, vocab]."""

    def sample() -> Array:
        marks, tokens = _race(scores, draws, settings)
        return take_along(tokens, marks.argmax(1)[:, None], axis=1)[:, 0]

    return cond(settings.sampling, sample, lambda: scores.argmax(1))


@scope("sampling")
def guess(scores: Array, draws: Draws, settings: Settings) -> tuple[Array, Array]:
    """Return what `pick` does, and how far each token is ahead of its rivals, from 0 to 1."""

    def sample() -> tuple[Array, Array]:
        marks, tokens = _race(scores, draws, settings)
        # This undoes the race's power, to give the logits with the race's noise added.
        leads = -op.Log(-op.Log(maximum(marks, FLOAT_TINY))) * settings.temperature
        leads, columns = top_k(
            where(marks > 0.0, leads, -FLOAT_MAX), minimum(marks.size(1), RIVALS)
        )
        return leads, take_along(tokens, columns, axis=1)

    def greedy() -> tuple[Array, Array]:
        return top_k_of_many(scores, min(RIVALS, draws.vocab_size), draws.vocab_size)

    leads, tokens = cond(settings.sampling, sample, greedy)
    leads = maximum(leads, -FLOAT_MAX)
    return tokens[:, 0], 1.0 / op.Exp((leads - leads[:, :1]) / _DISAGREEMENT).sum(1)


def _race(scores: Array, draws: Draws, settings: Settings) -> tuple[Array, Array]:
    """Return the marks and tokens [rows, candidates]. The token with the highest mark is sampled.

    Each token draws its own uniform number, and its mark is that to the power of 1 / its weight.
    It then wins with a chance in proportion to its weight. Two models with similar weights mostly
    have the same winner, which one draw on their cumulative weights would not give a draft.
    """
    weights, tokens = _sampling_weights(scores, draws.vocab_size, settings)
    bits = hash_32(hash_32(draws.keys ^ hash_32(draws.steps))[:, None] ^ tokens)
    uniform = ((bits & (_RESOLUTION - 1)) | 1).astype(FLOAT) / float(_RESOLUTION)
    # `Pow` rounds an element alike wherever it is in a tensor, and `Log` does not.
    return uniform ** (1.0 / weights), tokens


def _sampling_weights(scores: Array, vocab_size: int, settings: Settings) -> tuple[Array, Array]:
    """Apply temperature, top-k, top-p and min-p. Returns weights and tokens, [rows, candidates].

    The weights are probabilities relative to the likeliest token, which comes first and is always
    kept. A token that is filtered out has the weight 0.
    """
    k = where(settings.top_k == 0, vocab_size, minimum(settings.top_k, vocab_size))
    best, tokens = _candidates(scores, k, vocab_size)
    best = clip(best, -FLOAT_MAX, FLOAT_MAX)
    is_first = arange(best.size(1)) == 0
    allowed = (best >= best[:, k - 1][:, None]) & ((best > -FLOAT_MAX) | is_first)
    weights = where(allowed, op.Exp((best - best[:, :1]) / settings.temperature), 0.0)

    tail_mass = op.CumSum(weights, 1, reverse=1)
    in_nucleus = tail_mass > (1 - settings.top_p) * tail_mass[:, :1]
    return where((in_nucleus & (weights >= settings.min_p)) | is_first, weights, 0.0), tokens


def _candidates(scores: Array, k: Array, vocab_size: int) -> tuple[Array, Array]:
    """Return at least the `k` best scores of each row, best first, and their tokens.

    Ties with the k-th stay in, as in transformers, unless they are banned. One further score shows
    whether there are any, so the rest of the vocabulary is rarely counted.
    """

    def few() -> tuple[Array, Array]:
        best, tokens = top_k_of_many(scores, k + 1, vocab_size)
        least = clip(best[:, -2:-1], _LOWEST_ALLOWED, FLOAT_MAX)

        def with_ties() -> tuple[Array, Array]:
            return top_k_of_many(scores, (scores >= least).sum(1).max(), vocab_size)

        return cond((best[:, -1:] >= least).any(), with_ties, lambda: (best, tokens))

    return cond(k < vocab_size, few, lambda: top_k(scores, vocab_size))
