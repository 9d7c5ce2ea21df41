"""Choosing one token: the likeliest, or a seeded sample.

ONNX's random operators take their seed as an attribute, which a caller cannot set. So each draw
is a hash of the seed, the text, the sample's number and the step.
"""

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, maximum, minimum, take_along, top_k, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.parameters import FLOAT_MAX
from onnxbake.graphs.search.settings import Settings

_WORD = 2**32 - 1
_FRACTION = 2**24


@scope("sampling")
def sample_keys(ids: Array, settings: Settings) -> Array:
    """A key for each sample of each text, [texts * lanes]. `ids` are padded with -1."""
    tokens = _mix(_mix(arange(ids.size(1))) ^ maximum(ids, 0))
    text = where(ids >= 0, tokens, 0).sum(1) & _WORD
    low = settings.seed & _WORD
    seed = _mix(_mix(low) ^ (((settings.seed - low) // (_WORD + 1)) & _WORD))
    chance = op.RandomUniformLike(text.astype(FLOAT), high=float(_WORD)).astype(INT64) & _WORD
    keys = _mix(_mix(text) ^ where(settings.seeded, seed, chance))
    return _mix(keys[:, None] ^ _mix(arange(settings.lanes))).reshape(-1)


@scope("sampling")
def pick(scores: Array, keys: Array, step: Array, settings: Settings) -> Array:
    """One token for each row of `scores` [rows, vocab]."""

    def sample() -> Array:
        weights, tokens = _candidates(scores, settings)
        uniform = (_mix(keys ^ _mix(step)) % _FRACTION).astype(FLOAT) / float(_FRACTION)
        cumulative = weights.cumsum(1)
        passed = (cumulative <= uniform[:, None] * cumulative[:, -1:]).sum(1)
        place = minimum(passed, (weights > 0).sum(1) - 1)
        return take_along(tokens, place[:, None], axis=1)[:, 0]

    return cond(settings.sampling, sample, lambda: scores.argmax(1))


def _candidates(scores: Array, settings: Settings) -> tuple[Array, Array]:
    """Temperature, top-k, top-p and min-p. Returns weights, largest first, and their tokens."""
    scores = minimum(maximum(scores, -FLOAT_MAX), FLOAT_MAX)
    vocab = scores.size(1)
    k = where(settings.top_k == 0, vocab, minimum(settings.top_k, vocab))
    bar = cond(k < vocab, lambda: top_k(scores, k)[0][:, -1:], lambda: scores.min(1)[:, None])
    best, tokens = top_k(scores, (scores >= bar).sum(1).max())  # Ties with the k-th stay in.
    is_first = arange(best.size(1)) == 0
    allowed = (best >= bar) & ((best > -FLOAT_MAX) | is_first)
    weights = where(allowed, op.Exp((best - best[:, :1]) / settings.temperature), 0.0)

    from_here_on = op.CumSum(weights, 1, reverse=1)
    in_nucleus = from_here_on > (1 - settings.top_p) * from_here_on[:, :1]
    return where((in_nucleus & (weights >= settings.min_p)) | is_first, weights, 0.0), tokens


def _mix(x: Array) -> Array:
    """Scramble 32 bits. The factors are below 2**31, so products fit int64."""
    x = (x + 0x9E3779B9) & _WORD
    x = ((x ^ (x // 2**16)) * 0x21F0AAAD) & _WORD
    x = ((x ^ (x // 2**15)) * 0x735A2D97) & _WORD
    return x ^ (x // 2**15)
