"""Logits processors, with the effect that they have in transformers. Both engines apply them.

Most of them only ban tokens: `no_repeat_ngram_size`, the minimum length, `suppress_tokens` and
`bad_words_ids`. Their bans are collected first and written in one scatter, because each write
copies the scores of the whole vocabulary. The repetition penalty and the forced BOS and EOS are
in `If` branches, which run only when they apply. A grammar comes last, in `constraint.py`.
"""

from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import INT64, Array, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    isin,
    maximum,
    pad,
    scalar,
    scatter,
    take_along,
    top_k,
    top_k_of_many,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import LogitsNeeded
from onnxbake.graphs.search.constraint import Constraint
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.search.settings import Settings

_MAX_CANDIDATES = 32
"""Up to this many candidates, comparing each with the bans is faster than processing all tokens."""


class Bans(NamedTuple):
    """Token `ids[r, n]` is banned in row `r` if `applies[r, n]`. Both are [rows, count]."""

    ids: Array
    applies: Array


class Constrained(NamedTuple):
    """The call's grammar, and the state [rows] that each row is in."""

    constraint: Constraint
    states: Array


class Rules(Protocol):
    """A task's own processor, which follows the others. `history` is as in a `Plan`."""

    @property
    def is_active(self) -> Array:
        """A scalar: whether `apply` changes any score. It may then depend on all of them."""

    def bans(self, history: Array) -> list[Bans]:
        """Return the tokens to ban beside those of the settings."""

    def apply(self, scores: Array, history: Array) -> Array:
        """Return the `scores` [rows, vocab], with any further tokens banned."""


class LogitsProcessors:
    """The processors for the next token of each row of `plan`, given that row's history."""

    @scope("logits_processors")
    def __init__(
        self, plan: Plan, settings: Settings, grammar: Constrained | None, rules: Rules | None
    ) -> None:
        self._history = history = plan.history
        self._settings, self._grammar, self._rules = settings, grammar, rules
        is_too_short = (plan.min_new_tokens > 0)[:, None]
        bans = [
            _no_repeat_ngram(history, settings.no_repeat_ngram_size),
            in_every_row(history, settings.eos_token_ids, is_too_short),
            in_every_row(history, settings.suppress_tokens, full([1], True)),
            *(rules.bans(history) if rules else ()),
        ]
        if settings.fixed.bad_words_ids:
            bans.append(_bad_words(history, settings))
        ids = concat([ban.ids for ban in bans], axis=1)
        applies = concat([ban.applies for ban in bans], axis=1)
        self._bans = Bans(ids, applies & (ids >= 0))
        self._lengths = (history >= 0).sum(1)
        self._forces_bos = (self._lengths == 1) & (settings.forced_bos_token_id >= 0)
        self._forces_eos = (plan.max_new_tokens == 1) & bool(settings.fixed.forced_eos_token_id)
        if grammar is not None:
            self._forces_eos = self._forces_eos & grammar.constraint.may_end(grammar.states)
        self._is_forced = self._forces_bos | self._forces_eos
        self._only_bans = ~self._is_forced.any() & (settings.repetition_penalty == 1.0)

    @scope("logits_processors")
    def logits_needed(self) -> LogitsNeeded:
        """Return how many of the largest raw logits can matter once they have been processed.

        The search chooses among `top_k` or `num_beams` tokens. Each token that is banned or
        penalized can make room for one more from further down.
        """
        settings = self._settings
        penalty = settings.repetition_penalty
        wanted = where(settings.sampling, settings.top_k, settings.num_beams)
        penalized = where(penalty == 1.0, 0, self._lengths)
        top_count = self._bans.applies.sum(1) + wanted + penalized
        # Beams take a softmax over all tokens, a top_k of 0 samples among them all, and a penalty
        # below 1 can raise a token from anywhere.
        uses_tail = (settings.num_beams > 1) | (wanted == 0) | (penalty < 1.0)
        if self._grammar is not None:  # So can a grammar.
            uses_tail = uses_tail | self._grammar.constraint.is_active
        if self._rules is not None:
            uses_tail = uses_tail | self._rules.is_active
        return LogitsNeeded(top_count, uses_tail)

    @scope("logits_processors")
    def top_log_probs(self, logits: Array, count: Array, vocab_size: int) -> tuple[Array, Array]:
        """Return each row's `count` best log-probabilities after processing, and their tokens.

        Beam search processes the log-probabilities, and not the logits.
        """
        log_probs = op.LogSoftmax(logits)
        renormalizes = self._settings.fixed.renormalize_logits

        def process_all() -> tuple[Array, Array]:
            scores = self.apply(log_probs, wanted=scalar(0) if renormalizes else count)
            if renormalizes:  # The softmax of a row in which all is banned is NaN.
                scores = where(scores == BANNED, BANNED, op.LogSoftmax(scores))
            return top_k_of_many(scores, count, vocab_size)

        if renormalizes:
            return process_all()
        candidates = count + self._bans.applies.sum(1).max()

        def process_candidates() -> tuple[Array, Array]:
            """Take enough tokens to outlast the bans, which saves copying all the scores."""
            scores, tokens = top_k_of_many(log_probs, candidates, vocab_size)
            banned = where(self._bans.applies, self._bans.ids, -1)
            is_banned = (tokens[:, :, None] == banned[:, None]).any(2)
            scores, best = top_k(where(is_banned, BANNED, scores), count)
            return scores, take_along(tokens, best, axis=1)

        few_suffice = self._only_bans & (candidates <= min(_MAX_CANDIDATES, vocab_size))
        if self._grammar is not None:
            few_suffice = few_suffice & ~self._grammar.constraint.is_active
        if self._rules is not None:
            few_suffice = few_suffice & ~self._rules.is_active
        scores, tokens = cond(few_suffice, process_candidates, process_all)
        return scores, tokens

    @scope("logits_processors")
    def apply(self, scores: Array, wanted: Array) -> Array:
        """Return the processed `scores` [rows, vocab].

        Only the `wanted` best of each row need be right, and the others may be banned. 0 means all.
        """
        processed = self._without_grammar(scores)
        if self._rules is not None:
            processed = self._rules.apply(processed, self._history)
        if self._grammar is None:
            return processed
        constraint, states = self._grammar
        forced = where(self._forces_bos, self._settings.forced_bos_token_id, -1)
        return constraint.mask(processed, scores, states, wanted, forced)

    def _without_grammar(self, scores: Array) -> Array:
        """With only bans, the scores are copied once."""
        settings = self._settings
        penalty = settings.repetition_penalty
        is_forced = self._is_forced

        def with_bans(scores: Array) -> Array:
            penalties = where(self._bans.applies, BANNED, 0.0)
            return scatter(scores, self._bans.ids, penalties, axis=1, reduction="add")

        def with_penalty_and_bans() -> Array:
            return with_bans(_repetition_penalty(scores, self._history, penalty))

        def with_forced_tokens() -> Array:
            vocab = arange(scores.size(1))
            is_eos = isin(vocab, constant([*settings.fixed.forced_eos_token_id, -1], INT64))
            forced = where(self._forces_eos[:, None], is_eos, vocab == settings.forced_bos_token_id)
            return where(is_forced[:, None], where(forced, 0.0, BANNED), with_penalty_and_bans())

        return cond(
            self._only_bans,
            lambda: with_bans(scores),
            lambda: cond(is_forced.any(), with_forced_tokens, with_penalty_and_bans),
        )


def _repetition_penalty(scores: Array, history: Array, penalty: Array) -> Array:
    tokens = where(history < 0, history[:, -1:], history)  # Padding repeats the last token.
    seen = take_along(scores, tokens, axis=1)
    return scatter(scores, tokens, where(seen < 0, seen * penalty, seen / penalty), axis=1)


def _no_repeat_ngram(history: Array, size: Array) -> Bans:
    """Ban the last token of each earlier n-gram that begins as the history ends."""
    time = history.size(1)

    def repeats() -> Bans:
        windows = arange(time - size + 1)[:, None] + arange(maximum(size, 1))
        ngrams = history[:, windows]  # [rows, windows, size]
        same_prefix = (ngrams[:, :, :-1] == history[:, None, time - size + 1 :]).all(2)
        return Bans(ngrams[:, :, -1], same_prefix)

    def none() -> Bans:
        return Bans(history[:, :0], full([history.size(0), 0], False))

    return Bans(*cond((size > 0) & (size <= time), repeats, none))


def _bad_words(history: Array, settings: Settings) -> Bans:
    """Ban the last token of a bad word when the history ends in its other tokens.

    As in transformers, a bad word that is only an EOS is ignored.
    """
    sequences = settings.fixed.bad_words_ids
    width = max(2, *map(len, sequences))
    words = constant([[-1] * (width - len(word)) + word for word in sequences], INT64)
    prefixes, last = words[:, :-1], words[:, -1]
    recent = pad(history, width, 0, -1)[:, None, 1 - width :]
    is_only_eos = (prefixes[:, -1] < 0) & isin(last, settings.eos_token_ids)
    follows_prefix = ((prefixes == recent) | (prefixes < 0)).all(2)  # [rows, words]
    return in_every_row(history, last, follows_prefix & ~is_only_eos)


def in_every_row(history: Array, ids: Array, applies: Array) -> Bans:
    """Ban the same `ids` [count] in all rows, where `applies`, which is broadcast, is true."""
    rows, count = history.size(0), ids.size()
    return Bans(ids.expand(rows, count), applies.expand(rows, count))
