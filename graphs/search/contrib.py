"""The `contrib` engine: greedy search, sampling and beam search on `com.microsoft.BeamSearch`.

The operator's own logits rules are attributes, fixed in the file. So the step graph applies the
rules, and offers the operator a few tokens with scores that make it do the right thing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnxbake.graphs.core.array import FLOAT, INT64, Array, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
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
from onnxbake.graphs.parameters import FLOAT_MAX
from onnxbake.graphs.search.beam_search_op import MAX_LENGTH, BeamSearchOp
from onnxbake.graphs.search.engine import Finished, Found
from onnxbake.graphs.search.referee import Tally, judge
from onnxbake.graphs.search.rules import BANNED, apply_rules
from onnxbake.graphs.search.sampling import pick, sample_keys
from onnxbake.graphs.search.settings import Settings

_SCALE, _MARGIN = 2.0**56, 64.0
"""The operator normalizes what it is offered, which transformers does not do after its rules.

So a log-probability is offered as `x * _SCALE - _MARGIN`, beside a 0 for a token that cannot be
picked. That one has all the mass, and nothing changes. The margin is lost in rounding.
"""

_LEAST_BAD, _FLOOR, _WORST = -(2.0**99), -(2.0**100), -(2.0**101)
"""Three grades of minus infinity, which the operator would rank below its banned spare entry.

When the operator runs out of real candidates it must take any token rather than `end`. When the
search is over it must take `end`.
"""


class ContribEngine:
    def check(self, settings: Settings) -> Array:
        one_beam, most = settings.beams == 1, settings.max_new_tokens
        longest = f"max_length must be at most {MAX_LENGTH}, and max_new_tokens one less"
        needs = {
            longest: most < MAX_LENGTH,
            "eos_token_id must be one id with beams": one_beam | (settings.eos.size() <= 1),
        }
        if settings.early_stopping == "never":
            needs["num_beams must be 1 with early_stopping=never"] = one_beam
        for need, condition in needs.items():
            most = require(most, condition, f"{need}, unless baked with --search loop (planned)")
        return most

    @scope("search")
    def search(self, model: Model, ids: Array, settings: Settings, finished: Finished) -> Found:
        # The operator needs a row. An empty batch gets one of one token, and one step.
        texts = ids.size(0)
        missing = (texts == 0).astype(INT64)
        ids = pad(pad(ids, 0, missing, 0), 0, missing, 0, axis=0)
        settings = replace(settings, max_new_tokens=where(texts == 0, 1, settings.max_new_tokens))
        tokens, scores = _Search.start(model, ids, settings, finished).run()
        tokens = tokens[:texts]
        return Found(
            tokens[:, :, : pad((tokens >= 0).sum(2).reshape(-1), 0, 1, 0).max()], scores[:texts]
        )


@dataclass(frozen=True)
class _Search:
    """The operator sees each sample as a text with one beam."""

    model: Model
    settings: Settings
    finished: Finished
    operator: BeamSearchOp
    texts: Array
    memory: Sequence[Array]
    keys: Array
    pacers: Array
    """1 if each text has one more beam, which repeats `filler` at score 0, and else 0.

    To decide whether text `n` is done, the operator reads the scores of text `n / 2` by mistake.
    With a 0 among those, it always finds that it can go on, until the referee ends the search.
    """

    @staticmethod
    def start(model: Model, ids: Array, settings: Settings, finished: Finished) -> "_Search":
        # One more cache layer carries the referee's tally from step to step.
        shape = model.cache_shape._replace(layers=model.cache_shape.layers + 1)
        early_stopping = settings.early_stopping is True
        operator = BeamSearchOp(model.vocab_size, shape, settings.start_token, early_stopping)
        texts, memory, keys = ids.size(0), model.prefill(ids), sample_keys(ids, settings)
        pacers = ((texts > 2) & (settings.beams > 1) & (not early_stopping)).astype(INT64)
        return _Search(model, settings, finished, operator, texts, memory, keys, pacers)

    def run(self) -> Found:
        settings = self.settings
        has_beams, cap = settings.beams > 1, settings.max_new_tokens
        rows, beams = self.texts * settings.lanes // settings.beams, settings.beams + self.pacers
        length_penalty = where(has_beams, settings.length_penalty, 0.0)
        tokens, scores = self.operator(self._step, rows, beams, cap, length_penalty)

        tokens = tokens.reshape(-1, cap)  # One row for each beam or sample.
        is_pacer = tokens[:, 0] == self.operator.filler
        tokens = where(tokens < self.model.vocab_size, tokens, -1)
        lengths = (tokens >= 0).sum(1)
        # The operator drops its `end`, which stood for the first EOS id.
        lacks_eos = (lengths < cap) & ~self.finished(tokens)
        is_eos = (arange(cap) == lengths[:, None]) & lacks_eos[:, None]
        tokens = where(is_eos, self._first_eos(), tokens).reshape(self.texts, -1, cap)

        # It also counts the start token in the length of a beam that reaches the cap.
        recount = minimum(
            ((cap + 1).astype(FLOAT) / cap.astype(FLOAT)) ** length_penalty, FLOAT_MAX
        )
        scores = scores.reshape(-1) / _SCALE * where(lengths == cap, recount, 1.0)
        scores = where(has_beams, where(is_pacer, BANNED, scores), 0.0)
        scores, order = top_k(scores.reshape(self.texts, -1), settings.returns)
        return Found(take_along(tokens, order[:, :, None].expand(1, 1, cap), axis=1), scores)

    def _step(self, history: Array, cache: Sequence[Array]) -> tuple[Array, Sequence[Array]]:
        *cache, tally, _ = cache
        closed = history[:, -1] == self.operator.spare
        history = minimum(history, self.model.vocab_size - 1)
        logits, cache = self.model.step(history[:, -1].reshape(self.texts, -1), cache, self.memory)
        tokens, offers, tally = cond(
            self.settings.beams > 1,
            lambda: self._offer_beams(logits, history, closed, tally),
            lambda: (*self._offer_one(logits, history), tally),
        )
        nothing = full([tokens.size(0), self.operator.spare + 1], _FLOOR)
        return scatter(nothing, tokens, offers, axis=1), [*cache, tally, tally]

    def _offer_one(self, logits: Array, history: Array) -> tuple[Array, Array]:
        """Pick the token here, and leave the operator no other choice."""
        scores = apply_rules(logits, history, self.settings)
        token = pick(scores, self.keys, history.size(1), self.settings)
        # Other EOS ids, and a token that completes a stop string, are kept and end a step later.
        ends = (token == self._first_eos()) | self.finished(history[:, 1:])
        return where(ends, self.operator.end, token)[:, None], full([token.size(), 1], 0.0)

    def _offer_beams(
        self, logits: Array, history: Array, closed: Array, packed: Array
    ) -> tuple[Array, Array, Array]:
        """Offer each beam's best tokens, `end`, and one with the mass. Also returns the tally."""
        beams, rows, step = self.settings.beams, history.size(0), history.size(1)
        lanes = self.pacers + beams  # A text's pacer has the best score, and so its first row.
        log_probs = apply_rules(op.LogSoftmax(logits), history, self.settings)
        log_probs, tokens = top_k(log_probs, minimum(beams + 1, self.model.vocab_size))
        # At the cap EOS stays an ordinary token, so that the operator keeps exactly these beams.
        ends = (tokens == self._first_eos()) & (step < self.settings.max_new_tokens)

        def by_text(x: Array) -> Array:
            """[rows, candidates] as [texts, beams, candidates]."""
            return x.reshape(self.texts, lanes, -1)[:, self.pacers :]

        before = Tally.read(op.Flatten(packed, axis=1).declare(FLOAT, 2)[::lanes], beams)
        allowed, tally = judge(by_text(log_probs), by_text(ends), step, before, self.settings)
        packed = tally.write()[:, None].expand(1, lanes, 1).reshape(rows, 1, -1, 1)
        all_over = (before.done | closed.reshape(self.texts, lanes)).all()
        allowed = pad(allowed, self.pacers, 0, False, axis=1).reshape(rows, -1) & ~all_over

        scaled = maximum(log_probs * _SCALE - _MARGIN, _FLOOR)
        going_on = where(allowed & ~ends, scaled, _FLOOR)  # [rows, candidates]
        ending = where(all_over, _LEAST_BAD, where(allowed & ends, scaled, _WORST).max(1))
        paces = (arange(rows) % lanes < self.pacers) & ~all_over
        with_mass = where(paces, self.operator.filler, self.operator.spare)
        tokens = concat([pad(tokens, 0, 1, self.operator.end), with_mass[:, None]], axis=1)
        return tokens, concat([going_on, ending[:, None], full([rows, 1], 0.0)], axis=1), packed

    def _first_eos(self) -> Array:
        return pad(self.settings.eos, 0, 1, -1)[0]
