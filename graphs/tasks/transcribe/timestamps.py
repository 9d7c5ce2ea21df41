"""Whisper's own logits processors, with the effect that they have in transformers.

A timed window reads `<|0.00|> text <|2.40|><|2.60|> text <|5.00|>`. It opens with an early
timestamp, a segment's end is followed by the next one's start or by EOS, and time never runs back.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxbake.graphs.core.array import FLOAT, INT64, Array, call, constant, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, concat, maximum, pad, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.search.logits_processors import Bans, in_every_row
from onnxbake.graphs.search.scores import BANNED
from onnxbake.graphs.tasks.transcribe.prompt import SpecialTokens


@dataclass(frozen=True)
class Openings:
    """How a window's text may begin, under the names that `GenerationConfig` has."""

    begin_suppress_tokens: Sequence[int]
    max_initial_timestamp_index: int | None


@dataclass(frozen=True)
class TimestampRules:
    """The `Rules` of a window's search. They are active if it has timestamps."""

    tokens: SpecialTokens
    openings: Openings
    vocab_size: int
    prompt_length: Array
    is_active: Array

    def bans(self, history: Array) -> list[Bans]:
        is_first = (self._generated_count(history) == 0)[:, None]
        return [
            in_every_row(history, constant(self.openings.begin_suppress_tokens, INT64), is_first),
            in_every_row(history, constant([self.tokens.no_timestamps], INT64), self.is_active),
        ]

    @scope("timestamps")
    def apply(self, scores: Array, history: Array) -> Array:
        return cond(self.is_active, lambda: self._timed(scores, history), lambda: scores)

    def _timed(self, scores: Array, history: Array) -> Array:
        """Each rule bans a whole range of ids, so the scores are handled in three ranges."""
        end, first_timestamp = self.tokens.end, self.tokens.first_timestamp
        sizes = [end, first_timestamp - end, self.vocab_size - first_timestamp]
        words, specials, times = (
            part.declare(FLOAT, 2) for part in call("Split", scores, sizes, axis=1, outputs=3)
        )
        count = self._generated_count(history)[:, None]  # Each of these is [rows, 1].
        is_time = pad(history, 1, 0, -1)[:, -2:] >= first_timestamp
        has_opened = is_time[:, 1:] & (is_time[:, :1] | (count == 1))
        has_closed = is_time[:, 1:] & ~has_opened

        # A segment may start where the last one ended, but must end after it has started.
        latest = op.ReduceMax(history, [1]) - first_timestamp
        earliest = maximum(latest + where(has_closed, 0, 1), 0)
        index = arange(sizes[2])
        is_allowed = (index >= earliest) & ~has_opened
        if (most := self.openings.max_initial_timestamp_index) is not None:
            is_allowed = is_allowed & ((count > 0) | (index <= most))
        times = where(is_allowed, times, BANNED)

        # A timestamp must follow if all timestamps together are likelier than any other token.
        best_word = where(has_closed, BANNED, op.ReduceMax(words, [1]))
        best_other = maximum(best_word, op.ReduceMax(specials, [1]))
        needs_time = (count == 0) | (op.ReduceLogSumExp(times, [1]) > best_other)
        words = words + where(needs_time | has_closed, BANNED, 0.0)
        return concat([words, specials + where(needs_time, BANNED, 0.0), times], axis=1)

    def _generated_count(self, history: Array) -> Array:
        return (history >= 0).sum(1) - self.prompt_length
