"""Logits rules, with the effect that they have in transformers. Every engine applies these."""

import math
from typing import NamedTuple

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    isin,
    maximum,
    pad,
    scatter,
    take_along,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.settings import Settings

BANNED = -math.inf


class _Bans(NamedTuple):
    """Both [rows, count]. Bans are gathered first, so that the scores are copied only once."""

    ids: Array
    applies: Array


def beam_log_probs(logits: Array, generated: Array, plan: Plan, settings: Settings) -> Array:
    """Under beam search the rules apply to log-probabilities, and otherwise to logits."""
    scores = apply_rules(op.LogSoftmax(logits), generated, plan, settings)
    return op.LogSoftmax(scores) if settings.fixed.renormalize_logits else scores


@scope("rules")
def apply_rules(scores: Array, generated: Array, plan: Plan, settings: Settings) -> Array:
    """`scores` are [rows, vocab], and `generated` [rows, time]."""
    history = concat([plan.opening, generated], axis=1)  # Padded on the left with -1.
    step, fixed = generated.size(1) + 1, settings.fixed
    bans = [
        _no_repeat_ngram(history, settings.no_repeat_ngram_size),
        _in_every_row(history, settings.eos, (step <= plan.fewest)[:, None]),
        _in_every_row(history, settings.suppressed, full([1], True)),
        *([_bad_words(history, settings)] if fixed.bad_words_ids else []),
    ]
    ids, applies = (concat(list(parts), axis=1) for parts in zip(*bans, strict=True))
    penalties = where(applies & (ids >= 0), BANNED, 0.0)
    opens = ((history >= 0).sum(1) == 1) & (settings.forced_bos >= 0)
    closes = (step == plan.most) & bool(fixed.forced_eos_token_id)

    def free() -> Array:
        penalized = _repetition_penalty(scores, history, settings.repetition_penalty)
        return scatter(penalized, ids, penalties, axis=1, reduction="add")

    def some_forced() -> Array:
        vocab, eos = arange(scores.size(1)), constant([*fixed.forced_eos_token_id, -1], INT64)
        forced = where(closes[:, None], isin(vocab, eos), vocab == settings.forced_bos)
        return where((opens | closes)[:, None], where(forced, 0.0, BANNED), free())

    return cond((opens | closes).any(), some_forced, free)


def _repetition_penalty(scores: Array, history: Array, penalty: Array) -> Array:
    tokens = where(history < 0, history[:, -1:], history)
    seen = take_along(scores, tokens, axis=1)
    return scatter(scores, tokens, where(seen < 0, seen * penalty, seen / penalty), axis=1)


def _no_repeat_ngram(history: Array, size: Array) -> _Bans:
    time = history.size(1)

    def repeats() -> _Bans:
        windows = arange(time - size + 1)[:, None] + arange(maximum(size, 1))
        ngrams = history[:, windows]  # [rows, windows, size]
        same_opening = (ngrams[:, :, :-1] == history[:, None, time - size + 1 :]).all(2)
        return _Bans(ngrams[:, :, -1], same_opening)

    def none() -> _Bans:
        return _Bans(history[:, :0], full([history.size(0), 0], False))

    return _Bans(*cond((size > 0) & (size <= time), repeats, none))


def _bad_words(history: Array, settings: Settings) -> _Bans:
    """The last token of a word is banned after its others. An EOS alone is no bad word."""
    sequences = settings.fixed.bad_words_ids
    width = max(2, *map(len, sequences))
    words = constant([[-1] * (width - len(word)) + word for word in sequences], INT64)
    openings, last = words[:, :-1], words[:, -1]
    recent = pad(history, width, 0, -1)[:, None, 1 - width :]
    is_eos = (openings[:, -1] < 0) & isin(last, settings.eos)
    return _in_every_row(history, last, ((openings == recent) | (openings < 0)).all(2) & ~is_eos)


def _in_every_row(history: Array, ids: Array, applies: Array) -> _Bans:
    rows, count = history.size(0), ids.size()
    return _Bans(ids.expand(rows, count), applies.expand(rows, count))
