"""The interface of a search engine, and the parts of a decoding step that both engines share.

The task builds a `Search` and hands it to an `Engine`. The engine owns the loop, and carries
the model's state through it. At each step it calls `Search.forward` and `Search.predict`, and then
`Search.pick` or, with beams, `Search.top_tokens`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    isin,
    minimum,
    nonzero,
    pad,
    take_along,
    where,
)
from onnxbake.graphs.core.ragged import last_in_row
from onnxbake.graphs.model import Logits, Model, Rows
from onnxbake.graphs.search.constraint import Constraint
from onnxbake.graphs.search.logits_processors import Constrained, LogitsProcessors, Rules
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.sampling import RIVALS, Draws, guess, pick
from onnxbake.graphs.search.script import Script
from onnxbake.graphs.search.settings import Settings
from onnxbake.graphs.state import State
from onnxbake.graphs.text.stop import StopStrings


class Positions(NamedTuple):
    """The places for which a step predicts the next token. A row with a draft has several."""

    indices: Array
    texts: Array
    """[positions]: the index of the sequence and that of its text, as in `Rows`."""

    generated: Array
    """[positions, time]: the generated tokens before the place, padded with -1."""

    grammar_states: Array
    """[positions]: the grammar's state there. Without a grammar, nothing reads it."""

    def take(self, numbers: Array) -> "Positions":
        return Positions(*(column[numbers] for column in self))


class Prediction(NamedTuple):
    """The model's raw logits for one step, and the processors that are yet to be applied."""

    logits: Array
    """[positions, vocab]"""

    positions: Positions
    processors: LogitsProcessors


@dataclass(frozen=True)
class Search:
    """Everything that an engine needs for one call, which has at least one text."""

    model: Model
    input_ids: Array
    """[texts, length]: the tokens that a result follows, and that it may copy from."""

    source: Array
    """What `Model.start` made the `initial_state` of: the `input_ids`, or features of speech."""

    initial_state: State[Any]
    settings: Settings
    plan: Plan
    """It has one row for each text."""

    sampling_keys: Array
    """[texts * sequences_per_text]: the random key of each sequence."""

    stops: StopStrings | None
    """None if the bundle can never be given stop strings."""

    max_steps: Array | None
    """The steps that `limits.WORK` allows, if that limit could not be checked beforehand."""

    constraint: Constraint | None
    """None if the bundle takes no grammar. An engine that takes one carries each row's state."""

    first_grammar_state: Array
    """A scalar, or [texts * sequences_per_text] if it depends on the prompt."""

    rules: Rules | None = None
    """The task's own logits processor, if it has one."""

    reads_history: bool = False
    """Whether the plan's history is a prompt for the decoder, of which the first step reads all
    that the `initial_state` has not. Otherwise that step reads the history's last token alone.
    """

    scores_picks: bool = False
    """Whether a result without beams has a score too: the sum of its log-probabilities.

    Only the loop engine takes this, the one before it and the one after it.
    """

    script: Script | None = None
    """While it is active, the search follows it. With one, no other search has a score."""

    def advance(self, grammar_states: Array, tokens: Array) -> Array:
        """Return the states [rows] of the grammar after `tokens` [rows, count]."""
        if self.constraint is None:
            return grammar_states
        return self.constraint.advance(grammar_states, tokens)

    @property
    def text_count(self) -> Array:
        return self.plan.max_new_tokens.size()

    def finished(self, generated: Array, texts: Array) -> Array:
        """Return which rows of `generated`, padded with -1, have met an EOS or a stop string.

        `texts` [rows] says which text each row belongs to.
        """
        at_eos = ends_in_eos(generated, self.settings)
        return at_eos if self.stops is None else at_eos | self.stops.found(generated, texts)

    def forward(self, sequences: Array, state: State[Any], rows: Rows) -> tuple[Logits, State[Any]]:
        """Run the model once, on what it has not read of the `sequences` [rows, time].

        Those are padded with -1, and follow the plan's history. The tokens of that history have no
        logits, but for its last.
        """
        history = self.plan.history
        # ONNX Runtime logs a warning at load time if a loop reads both a tensor and its `Slice`.
        first = history[rows.texts] if self.reads_history else history[:, -1][rows.texts][:, None]
        first_count = history.size(1) if self.reads_history else 1
        count = ((sequences >= 0).sum(1) - state.lengths).max() + first_count
        columns = minimum(state.lengths[:, None] + arange(count), sequences.size(1) + first_count)
        tokens = take_along(pad(concat([first, sequences], axis=1), 0, 1, -1), columns, axis=1)
        if self.max_steps is not None:
            tokens = require(tokens, state.lengths.max() <= self.max_steps, limits.TOO_MUCH_WORK)
        logits, state = self.model.forward(tokens, state, rows)
        if not self.reads_history:
            return logits, state
        predicting = nonzero(columns.reshape(-1)[tokens.reshape(-1) >= 0] >= first_count - 1)
        return lambda needed: logits(needed._replace(tokens=predicting)), state

    def keep(self, state: State[Any], rows: Array, generated: Array) -> State[Any]:
        """Keep these `rows` of `state`, each of which has so many `generated` tokens accepted.

        The model has not read the last of those, and forgets any drafted tokens after them.
        """
        if not self.reads_history:
            return state.keep(rows, generated)
        before_last = generated + (self.plan.history.size(1) - 1)
        return state.keep(rows, minimum(state.lengths[rows], before_last))

    def predict(self, logits: Logits, positions: Positions) -> Prediction:
        """Compute the `logits`, which a model has for the `positions`, as the search needs them."""
        plan = self.plan.take(positions.texts).after(positions.generated)
        grammar = None
        if self.constraint is not None:
            grammar = Constrained(self.constraint, positions.grammar_states)
        processors = LogitsProcessors(plan, self.settings, grammar, self.rules)
        needed = processors.logits_needed()
        if self.script is not None:
            needed = needed._replace(uses_tail=needed.uses_tail | self.script.is_active)
        return Prediction(logits(needed), positions, processors)

    def top_tokens(self, prediction: Prediction, count: Array) -> tuple[Array, Array]:
        """Return each beam's best log-probabilities and their tokens, both [rows, count]."""
        return prediction.processors.top_log_probs(prediction.logits, count, self.model.vocab_size)

    def pick(self, prediction: Prediction) -> Array:
        """Return a greedy or sampled token for each position, or -1 if a grammar has none."""
        return self.scored_pick(prediction)[0]

    def scored_pick(self, prediction: Prediction) -> tuple[Array, Array]:
        """As `pick`. Also returns each token's log-probability among those that were allowed."""
        if (script := self.script) is None:
            return self._own_pick(prediction)
        indices, _, generated, _ = prediction.positions

        def follow() -> tuple[Array, Array]:
            steps = (generated >= 0).sum(1)
            return script.pick(prediction.logits, indices, steps, self.settings.eos_token_ids)

        def choose() -> tuple[Array, Array]:
            return self._own_pick(prediction)[0], full([indices.size()], 0.0)

        return cond(script.is_active, follow, choose)

    def _own_pick(self, prediction: Prediction) -> tuple[Array, Array]:
        scores, draws = self._scores_and_draws(prediction)
        tokens = pick(scores, draws, self.settings)
        log_probs = take_along(op.LogSoftmax(scores), tokens[:, None], axis=1)[:, 0]
        return self._unless_banned(tokens, scores), log_probs

    def guess(self, prediction: Prediction) -> tuple[Array, Array]:
        """As `pick`, for a draft model. Also returns how likely a better model is to agree."""
        scores, draws = self._scores_and_draws(prediction, least_wanted=RIVALS)
        tokens, confidence = guess(scores, draws, self.settings)
        return self._unless_banned(tokens, scores), confidence

    def _scores_and_draws(
        self, prediction: Prediction, least_wanted: int = 1
    ) -> tuple[Array, Draws]:
        settings, (indices, _, generated, _) = self.settings, prediction.positions
        wanted = where(settings.sampling, settings.top_k, least_wanted)
        steps = (generated >= 0).sum(1) + 1
        draws = Draws(self.sampling_keys[indices], steps, self.model.vocab_size)
        return prediction.processors.apply(prediction.logits, wanted), draws

    def _unless_banned(self, tokens: Array, scores: Array) -> Array:
        return tokens if self.constraint is None else self.constraint.or_nothing(tokens, scores)


def ends_in_eos(generated: Array, settings: Settings) -> Array:
    """Return whether the last token of each row, which is padded with -1, is an EOS."""
    return isin(last_in_row(generated, -1), settings.eos_token_ids)


class SearchResult(NamedTuple):
    """The sequences that a search returns. With beams, each text's best comes first."""

    tokens: Array
    """[texts, num_return_sequences, length]: the generated tokens, with EOS, padded with -1."""

    scores: Array
    """[texts, num_return_sequences]: transformers' `sequences_scores` with beams.

    Without beams it is 0, unless the search `scores_picks`.
    """


class Engine(Protocol):
    """A way to run the decoding loop inside the graph."""

    @property
    def max_new_tokens(self) -> int:
        """The most tokens that it can generate for one text."""

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        """Return `new_tokens`, behind checks that refuse what this engine cannot do."""

    def run(self, search: Search) -> SearchResult:
        """If the plan allows no text a token, do as little as possible. The result is not used."""


class Pause(NamedTuple):
    """What a paused search needs to go on, beside its tokens and the model's state."""

    grammar_state: Array
    """A scalar."""

    drafting: Array
    """A vector of floats, with what the drafters remember. If it is empty, they start afresh."""


class Progress(NamedTuple):
    """How far a search has come, when it has paused or ended."""

    result: SearchResult
    paused: Array
    state: State[Any]
    pause: Pause


@runtime_checkable
class PausingEngine(Protocol):
    """An engine that can pause a search of one sequence, and resume it in a later call."""

    def resume(self, search: Search, generated: Array, pause: Pause, pause_at: Array) -> Progress:
        """Go on after the tokens `generated` [time], until there are at least `pause_at`.

        `generated` is empty at the start. Otherwise `search.initial_state` and `pause` must be
        those of the `Progress` that ended with those tokens.
        """
