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
from onnxbake.graphs.model import LogitsNeeded
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.settings import Settings

BANNED = -math.inf


class _Bans(NamedTuple):
    """Both [rows, count]. Bans are gathered first, so that the scores are copied only once."""

    ids: Array
    applies: Array


class Rules:
    """Those for the next token of each row, whose history so far is the opening of its `plan`."""

    @scope("rules")
    def __init__(self, plan: Plan, settings: Settings) -> None:
        history = plan.opening
        self._history, self._settings = history, settings
        bans = [
            _no_repeat_ngram(history, settings.no_repeat_ngram_size),
            _in_every_row(history, settings.eos, (plan.fewest > 0)[:, None]),
            _in_every_row(history, settings.suppressed, full([1], True)),
            *([_bad_words(history, settings)] if settings.fixed.bad_words_ids else []),
        ]
        ids, applies = (concat(list(parts), axis=1) for parts in zip(*bans, strict=True))
        self._bans = _Bans(ids, applies & (ids >= 0))
        self._lengths = (history >= 0).sum(1)
        self._opens = (self._lengths == 1) & (settings.forced_bos >= 0)
        self._closes = (plan.most == 1) & bool(settings.fixed.forced_eos_token_id)

    @scope("rules")
    def demand(self) -> LogitsNeeded:
        """Each token that a rule takes out or lowers makes room for one from further down."""
        settings, penalty = self._settings, self._settings.repetition_penalty
        wanted = where(settings.sampling, settings.top_k, settings.beams)
        best = self._bans.applies.sum(1) + wanted + where(penalty == 1.0, 0, self._lengths)
        return LogitsNeeded(best, (settings.beams > 1) | (wanted == 0) | (penalty < 1.0))

    def on_log_probs(self, logits: Array) -> Array:
        """Under beam search the rules apply to log-probabilities, and otherwise to logits."""
        scores = self.on_scores(op.LogSoftmax(logits))
        return op.LogSoftmax(scores) if self._settings.fixed.renormalize_logits else scores

    @scope("rules")
    def on_scores(self, scores: Array) -> Array:
        """[rows, vocab]. They are copied once, unless a rule other than a ban is on."""
        settings, closes, penalty = self._settings, self._closes, self._settings.repetition_penalty
        is_forced = self._opens | closes

        def banned(scores: Array) -> Array:
            penalties = where(self._bans.applies, BANNED, 0.0)
            return scatter(scores, self._bans.ids, penalties, axis=1, reduction="add")

        def free() -> Array:
            return banned(_repetition_penalty(scores, self._history, penalty))

        def some_forced() -> Array:
            vocab = arange(scores.size(1))
            is_eos = isin(vocab, constant([*settings.fixed.forced_eos_token_id, -1], INT64))
            forced = where(closes[:, None], is_eos, vocab == settings.forced_bos)
            return where(is_forced[:, None], where(forced, 0.0, BANNED), free())

        return cond(
            is_forced.any() | (penalty != 1.0),
            lambda: cond(is_forced.any(), some_forced, free),
            lambda: banned(scores),
        )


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
