"""The interface of a search engine, and the parts of a decoding step that both engines share.

The task builds a `Search` and hands it to an `Engine`. The engine owns the loop, and carries
the model's state through it. At each step it calls `Search.step`, and then `Search.pick` or, with
beams, `Search.top_tokens`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import arange, concat, isin, scalar, where
from onnxbake.graphs.core.ragged import last_in_row
from onnxbake.graphs.model import Model, Rows
from onnxbake.graphs.search.constraint import Constraint
from onnxbake.graphs.search.logits_processors import Constrained, LogitsProcessors
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.sampling import pick
from onnxbake.graphs.search.settings import Settings
from onnxbake.graphs.state import State
from onnxbake.graphs.text.stop import StopStrings


class Prediction(NamedTuple):
    """The model's raw logits for one step, and the processors that are yet to be applied."""

    logits: Array
    """[rows * count, vocab], where `count` is 1 plus the number of drafted tokens."""

    processors: LogitsProcessors


@dataclass(frozen=True)
class Search:
    """Everything that an engine needs for one call, which has at least one text."""

    model: Model
    input_ids: Array
    """[texts, length]: the tokens that the model has read into the `initial_state`."""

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

    @property
    def first_grammar_state(self) -> Array:
        return scalar(0) if self.constraint is None else self.constraint.automaton.start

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

    def step(
        self,
        generated: Array,
        state: State[Any],
        rows: Rows,
        draft: Array | None = None,
        grammar_states: Array | None = None,
    ) -> tuple[Prediction, State[Any]]:
        """Run the model once. Returns its prediction, and its next state.

        It predicts the token after `generated` [rows, time], and the token after each token of a
        `draft` [rows, n].
        """
        plan = self.plan.take(rows.texts).after(generated)
        tokens = plan.history[:, -1:]
        if self.max_steps is not None:
            tokens = require(tokens, generated.size(1) <= self.max_steps, limits.TOO_MUCH_WORK)
        if draft is not None:
            tokens = concat([tokens, draft], axis=1)
            plan = plan.for_draft(draft)
        compute_logits, state = self.model.forward(tokens, state, rows)
        grammar = None
        if self.constraint is not None:
            assert grammar_states is not None, "this engine does not carry a grammar's state"
            if draft is not None:
                grammar_states = self.constraint.along(grammar_states, draft)
            grammar = Constrained(self.constraint, grammar_states)
        processors = LogitsProcessors(plan, self.settings, grammar)
        return Prediction(compute_logits(processors.logits_needed()), processors), state

    def top_tokens(self, prediction: Prediction, count: Array) -> tuple[Array, Array]:
        """Return each beam's best log-probabilities and their tokens, both [rows, count]."""
        return prediction.processors.top_log_probs(prediction.logits, count, self.model.vocab_size)

    def pick(self, prediction: Prediction, generated: Array, rows: Rows) -> Array:
        """Return a greedy or sampled token for each row of logits, or -1 if a grammar has none."""
        settings, keys = self.settings, self.sampling_keys[rows.indices]
        wanted = where(settings.sampling, settings.top_k, 1)
        scores = prediction.processors.apply(prediction.logits, wanted)
        step = generated.size(1) + 1
        if self.constraint is None:
            return pick(scores, self.model.vocab_size, keys, step, settings)
        # Only a grammar drafts tokens in sampling. The one sequence then has several steps here.
        steps = step + arange(scores.size(0) // keys.size())
        tokens = pick(scores, self.model.vocab_size, keys, steps, settings)
        return self.constraint.or_nothing(tokens, scores)


def ends_in_eos(generated: Array, settings: Settings) -> Array:
    """Return whether the last token of each row, which is padded with -1, is an EOS."""
    return isin(last_in_row(generated, -1), settings.eos_token_ids)


class SearchResult(NamedTuple):
    """The sequences that a search returns. With beams, each text's best comes first."""

    tokens: Array
    """[texts, num_return_sequences, length]: the generated tokens, with EOS, padded with -1."""

    scores: Array
    """[texts, num_return_sequences]: transformers' `sequences_scores` with beams, and else 0."""


class Engine(Protocol):
    """A way to run the decoding loop inside the graph."""

    @property
    def max_new_tokens(self) -> int:
        """The most tokens that it can generate for one text."""

    def check(self, settings: Settings, new_tokens: Array) -> Array:
        """Return `new_tokens`, behind checks that refuse what this engine cannot do."""

    def run(self, search: Search) -> SearchResult: ...


class Progress(NamedTuple):
    """How far a search has come, when it has paused or ended."""

    result: SearchResult
    paused: Array
    state: State[Any]
    """The model's state, from which a paused search can be resumed."""

    grammar_state: Array
    """A scalar: the state in which the grammar of a paused search is."""


@runtime_checkable
class PausingEngine(Protocol):
    """An engine that can pause a search of one sequence, and resume it in a later call."""

    def resume(
        self, search: Search, generated: Array, grammar_state: Array, pause_at: Array
    ) -> Progress:
        """Go on after the tokens `generated` [time], until there are at least `pause_at`.

        `generated` is empty at the start. Otherwise `search.initial_state` and `grammar_state`
        must be those of the `Progress` that ended with those tokens.
        """
