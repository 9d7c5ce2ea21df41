"""The `contrib` engine: greedy search, sampling and beam search on `com.microsoft.BeamSearch`.

The operator's own logits rules are attributes, fixed in the file. So the step graph applies the
rules, and hands the operator scores that make it do the right thing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxbake.graphs.core.array import FLOAT, Array, constant, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond, in_groups
from onnxbake.graphs.core.functions import (
    arange,
    clip,
    concat,
    full,
    maximum,
    minimum,
    pad,
    scatter,
    take_along,
    top_k,
    where,
)
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.search.beam_search_op import MAX_LENGTH, BeamSearchOp
from onnxbake.graphs.search.engine import Finished, Found
from onnxbake.graphs.search.referee import Tally, judge
from onnxbake.graphs.search.rules import apply_rules
from onnxbake.graphs.search.sampling import pick, sample_keys
from onnxbake.graphs.search.settings import Settings

_FLOOR = -(2.0**110)
"""Stands for minus infinity, which the operator would rank below its banned spare entry."""

_TEXT_SCALES = [2.0 ** (20 * (max(text, 1) - 1).bit_length()) for text in range(16)]
"""Beam scores are multiplied by these, which changes no ranking within a text.

To decide whether text `n` is done, the operator reads the scores of text `n / 2` by mistake.
Those are 2**20 times nearer to zero, so it finds that it can go on, until the referee ends it.
"""


class ContribEngine:
    def check(self, settings: Settings) -> Array:
        one_beam, most = settings.beams == 1, settings.max_new_tokens
        needs = {
            f"max_new_tokens must be below {MAX_LENGTH} (max_length at most that)": most
            < MAX_LENGTH,
            "eos_token_id must be one id with beams": one_beam | (settings.eos.size() <= 1),
        }
        if settings.early_stopping == "never":
            needs["num_beams must be 1 with early_stopping=never"] = one_beam
        for need, condition in needs.items():
            most = require(most, condition, f"{need}, unless baked with --search loop")
        return most

    @scope("search")
    def search(self, model: Model, ids: Array, settings: Settings, finished: Finished) -> Found:
        def search_group(rows: slice) -> Found:
            group = ids[rows]
            return _Search.start(
                model, group[:, : (group >= 0).sum(1).max()], settings, finished
            ).run()

        nothing = Found(full([0, settings.returns, 0], 0), full([0, settings.returns], 0.0))
        return Found(*in_groups(ids.size(0), _group_size(ids, settings), search_group, nothing))


def _group_size(ids: Array, settings: Settings) -> Array:
    """Texts to search at a time. Memory grows by the square of both input and output length."""
    by_input = 2**22 // maximum(ids.size(1) * ids.size(1), 1)
    by_output = 2**27 // settings.lanes // settings.max_new_tokens // settings.max_new_tokens
    # Under other penalties, scores can differ by more than `_TEXT_SCALES` allow for.
    penalty = settings.repetition_penalty
    scalable = (settings.length_penalty >= 0) & (penalty >= 1) & (penalty <= 16)
    most = where(scalable | (settings.beams == 1), len(_TEXT_SCALES), 1)
    return clip(minimum(by_input, by_output), 1, most)


@dataclass(frozen=True)
class _Search:
    """The search for one group of texts. The operator sees each sample as a text with one beam."""

    model: Model
    settings: Settings
    finished: Finished
    operator: BeamSearchOp
    texts: Array
    memory: Sequence[Array]
    keys: Array
    scales: Array

    @staticmethod
    def start(model: Model, ids: Array, settings: Settings, finished: Finished) -> "_Search":
        # One more cache layer carries the referee's tally from step to step.
        shape = model.cache_shape._replace(layers=model.cache_shape.layers + 1)
        early_stopping = settings.early_stopping is True
        operator = BeamSearchOp(model.vocab_size, shape, settings.start_token, early_stopping)
        # A penalty below 1 raises probabilities. Scaling keeps their sum within 1.
        headroom = clip(1 / settings.repetition_penalty, 1.0, 2.0**64)
        scales = constant(_TEXT_SCALES, FLOAT)[: ids.size(0)] * headroom
        memory, keys = model.prefill(ids), sample_keys(ids, settings)
        return _Search(model, settings, finished, operator, ids.size(0), memory, keys, scales)

    def run(self) -> Found:
        settings = self.settings
        has_beams, cap = settings.beams > 1, settings.max_new_tokens
        rows = self.texts * settings.lanes // settings.beams
        length_penalty = where(has_beams, settings.length_penalty, 0.0)
        tokens, scores = self.operator(self._step, rows, settings.beams, cap, length_penalty)

        tokens = tokens.reshape(-1, cap)  # [texts * lanes, cap]
        tokens = where(tokens == self.operator.spare, -1, tokens)
        lengths = (tokens >= 0).sum(1)
        # The operator drops its `end`, which stood for the first EOS id.
        lacks_eos = (lengths < cap) & ~self.finished(tokens)
        is_eos = (arange(cap) == lengths[:, None]) & lacks_eos[:, None]
        tokens = where(is_eos, self._first_eos(), tokens).reshape(self.texts, -1, cap)

        # It also counts the start token in the length of a beam that reaches the cap.
        recount = ((cap + 1).astype(FLOAT) / cap.astype(FLOAT)) ** length_penalty
        scores = scores.reshape(-1) * where(lengths == cap, recount, 1.0)
        scores = where(has_beams, scores.reshape(self.texts, -1) / self.scales[:, None], 0.0)
        scores, order = top_k(scores, settings.returns)
        tokens = take_along(tokens, order[:, :, None].expand(1, 1, cap), axis=1)
        return Found(tokens[:, :, : (tokens >= 0).sum(2).max()], scores)

    def _step(self, history: Array, cache: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        *cache, tally, _ = cache
        closed = history[:, -1] == self.operator.spare
        history = minimum(history, self.model.vocab_size - 1)
        logits, cache = self.model.step(history[:, -1].reshape(self.texts, -1), cache, self.memory)
        offer, tally = cond(
            self.settings.beams > 1,
            lambda: self._offer_beams(logits, history, closed, tally),
            lambda: (self._offer_one(logits, history), tally),
        )
        return offer, [*cache, tally, tally]

    def _offer_one(self, logits: Array, history: Array) -> Array:
        """Pick the token here, and leave the operator no other choice."""
        scores = apply_rules(logits, history, self.settings)
        token = pick(scores, self.keys, history.size(1), self.settings)
        # Other EOS ids, and a token that completes a stop string, are kept and end a step later.
        ends = (token == self._first_eos()) | self.finished(history[:, 1:])
        token = where(ends, self.operator.end, token)
        nothing = full([token.size(), self.operator.spare + 1], _FLOOR)
        return scatter(nothing, token[:, None], 0.0, axis=1)

    def _offer_beams(
        self, logits: Array, history: Array, closed: Array, packed: Array
    ) -> tuple[Array, Array]:
        beams, rows = self.settings.beams, history.size(0)
        tally = Tally.read(op.Flatten(packed, axis=1).declare(FLOAT, 2)[::beams], beams)
        log_probs = apply_rules(op.LogSoftmax(logits), history, self.settings)
        all_done = (tally.done | closed.reshape(self.texts, beams)).all()
        offer, tally = judge(log_probs, history.size(1), tally, self.settings)

        offer = offer * self.scales[:, None, None] + where(all_done, _FLOOR, 0.0)
        offer = maximum(offer, _FLOOR).reshape(rows, -1)
        # The operator normalizes what it gets, so the mass that rules removed goes to `spare`.
        removed = op.Log(maximum(1 - op.Exp(offer).sum(1), 0.0))
        packed = tally.write()[:, None].expand(1, beams, 1).reshape(rows, 1, -1, 1)
        return concat([offer, maximum(removed, _FLOOR)[:, None]], axis=1), packed

    def _first_eos(self) -> Array:
        return pad(self.settings.eos, 0, 1, -1)[0]
