"""Logits rules, in transformers' order. Every engine applies these.

`scores` are [rows, vocab]: log-probabilities under beam search, and raw logits otherwise.
`history` is [rows, time]: the start token and the tokens generated so far.
"""

import math

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, scatter, take_along, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.settings import Settings

BANNED = -math.inf


@scope("rules")
def apply_rules(scores: Array, history: Array, settings: Settings) -> Array:
    for rule in (_repetition_penalty, _no_repeat_ngram, _min_length, _forced_bos, _suppress):
        scores = rule(scores, history, settings)
    return scores


def ban(scores: Array, ids: Array) -> Array:
    """Rule out the same `ids` in every row."""
    return scatter(scores, ids[None].expand(scores.size(0), ids.size()), BANNED, axis=1)


def _repetition_penalty(scores: Array, history: Array, settings: Settings) -> Array:
    penalty = settings.repetition_penalty
    seen = take_along(scores, history, axis=1)
    return scatter(scores, history, where(seen < 0, seen * penalty, seen / penalty), axis=1)


def _no_repeat_ngram(scores: Array, history: Array, settings: Settings) -> Array:
    size, time = settings.no_repeat_ngram_size, history.size(1)

    def ban_repeats() -> Array:
        windows = arange(time - size + 1)[:, None] + arange(size - 1)
        openings = history[:, windows]  # [rows, windows, size - 1]
        repeats = (openings == history[:, None, time - size + 1 :]).all(2)
        closings = history[:, size - 1 :]  # [rows, windows]
        return scatter(scores, closings, where(repeats, BANNED, 0.0), axis=1, reduction="add")

    return cond((size > 0) & (size <= time), ban_repeats, lambda: scores)


def _min_length(scores: Array, history: Array, settings: Settings) -> Array:
    too_short = history.size(1) - 1 < settings.min_new_tokens
    return ban(scores, settings.eos[: where(too_short, settings.eos.size(), 0)])


def _forced_bos(scores: Array, history: Array, settings: Settings) -> Array:
    def force() -> Array:
        only = where(arange(scores.size(1)) == settings.forced_bos, 0.0, BANNED)
        return only.expand(scores.size(0), scores.size(1))

    return cond((history.size(1) == 1) & (settings.forced_bos >= 0), force, lambda: scores)


def _suppress(scores: Array, _history: Array, settings: Settings) -> Array:
    return ban(scores, settings.suppressed)
