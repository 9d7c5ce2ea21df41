"""Logits rules, with the effect that they have in transformers. Every engine applies these.

`scores` are [rows, vocab]: log-probabilities under beam search, and raw logits otherwise.
`history` is [rows, time]: the start token and the tokens generated so far.
"""

import math
from typing import NamedTuple

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, full, maximum, scatter, take_along, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.settings import Settings

BANNED = -math.inf


class _Bans(NamedTuple):
    """Both [rows, count]. Bans are gathered first, so that the scores are copied only once."""

    ids: Array
    applies: Array


@scope("rules")
def apply_rules(scores: Array, history: Array, settings: Settings) -> Array:
    def forced() -> Array:
        only = arange(scores.size(1)) == settings.forced_bos
        return where(only, 0.0, BANNED).expand(scores.size(0), scores.size(1))

    def free() -> Array:
        bans = [rule(history, settings) for rule in (_no_repeat_ngram, _min_length, _suppress)]
        ids, applies = (concat(list(parts), axis=1) for parts in zip(*bans, strict=True))
        penalized = _repetition_penalty(scores, history, settings.repetition_penalty)
        return scatter(penalized, ids, where(applies, BANNED, 0.0), axis=1, reduction="add")

    return cond((history.size(1) == 1) & (settings.forced_bos >= 0), forced, free)


def _repetition_penalty(scores: Array, history: Array, penalty: Array) -> Array:
    seen = take_along(scores, history, axis=1)
    return scatter(scores, history, where(seen < 0, seen * penalty, seen / penalty), axis=1)


def _no_repeat_ngram(history: Array, settings: Settings) -> _Bans:
    size, time = settings.no_repeat_ngram_size, history.size(1)

    def repeats() -> _Bans:
        windows = arange(time - size + 1)[:, None] + arange(maximum(size, 1))
        ngrams = history[:, windows]  # [rows, windows, size]
        same_opening = (ngrams[:, :, :-1] == history[:, None, time - size + 1 :]).all(2)
        return _Bans(ngrams[:, :, -1], same_opening)

    def none() -> _Bans:
        return _Bans(history[:, :0], full([history.size(0), 0], False))

    return _Bans(*cond((size > 0) & (size <= time), repeats, none))


def _min_length(history: Array, settings: Settings) -> _Bans:
    return _in_every_row(history, settings.eos, history.size(1) <= settings.min_new_tokens)


def _suppress(history: Array, settings: Settings) -> _Bans:
    return _in_every_row(history, settings.suppressed, True)


def _in_every_row(history: Array, ids: Array, applies: Array | bool) -> _Bans:
    rows, count = history.size(0), ids.size()
    return _Bans(ids[None].expand(rows, count), full([rows, count], applies))
