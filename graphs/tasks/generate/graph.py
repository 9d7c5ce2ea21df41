"""The graph of text generation: it tokenizes the prompts, searches, and decodes the results."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from onnxbake.graphs import limits
from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import arange, full, maximum, pad, scalar, where
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import FLOAT_MAX, REASONING_TOKENS, Parameter, Value
from onnxbake.graphs.search.constraint import NO_TOKEN_FITS, Constraint
from onnxbake.graphs.search.engine import Engine, Search, SearchResult, ends_in_eos
from onnxbake.graphs.search.plan import Plan, make_plan, under_ceiling, with_room
from onnxbake.graphs.search.sampling import sampling_keys
from onnxbake.graphs.search.settings import FixedSettings, resolve_settings
from onnxbake.graphs.state import State
from onnxbake.graphs.tasks.generate.choice_scores import ChoiceScores
from onnxbake.graphs.tasks.generate.grammar_inputs import (
    GrammarFeature,
    add_choices,
    add_constraint,
)
from onnxbake.graphs.tasks.generate.inputs import PromptInputs, only_tokenizes
from onnxbake.graphs.tasks.generate.parameters import (
    PARALLEL_TOOL_CALLS,
    PARAMETERS,
    SCORE_CHOICES,
    WIDER_IN_A_CALL,
)
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.tasks.generate.turn.frame import REASONING
from onnxbake.graphs.tasks.generate.turn.gate import Gate
from onnxbake.graphs.tasks.generate.turn.parts import Parts, ends_in_opening
from onnxbake.graphs.text.io import Io, text_output
from onnxbake.graphs.text.stop import StopStrings, StopVocabulary

_EOS, _LENGTH, _STOP, _PAUSED = range(4)
"""The values of the output `finish_reason`."""

_WITH_CALLS = 4
"""It is added to those if a turn has begun its calls of tools, or had to."""


@dataclass(frozen=True)
class Generation:
    """The parts that a bundle for text generation is made of."""

    model: Model
    prompter: Prompter
    engine: Engine
    defaults: Mapping[str, Value]
    fixed: FixedSettings
    length_is_ceiling: bool
    """Whether the baked length limit is the checkpoint's own, and above the usual default."""

    stop_vocabulary: StopVocabulary | None
    """None if `stop` is neither exposed nor baked."""

    grammar: GrammarFeature | None


def trace(generation: Generation, io: Io, exposed: Collection[str]) -> None:
    """Add the task's inputs, nodes and outputs. Parameters not in `exposed` are frozen."""
    call = GenerationCall(generation, io, exposed)
    ids, truncated = call.input_ids()
    search = call.search(ids, generation.model.start)
    with scope("search"):
        result = generation.engine.run(search)
    call.add_outputs(call.completions(search, result, ids.size(0)), ids, truncated)


class Completions(NamedTuple):
    """The results of a call, of which each text has `num_return_sequences`."""

    text: Array
    """[texts * results, width], as padded UTF-8."""

    tokens: Array
    """[texts, results, length], padded with -1."""

    scores: Array
    finish_reason: Array
    """Both are [texts, results]."""

    reasoning: Array | None = None
    """As `text`. None if the bundle has no such output."""

    tool_calls: Array | None = None
    """[texts * results, calls, width], as padded UTF-8. None if the bundle takes no tools."""


class GenerationCall:
    """The inputs of a call, and the steps around its search. Creating one adds the inputs.

    `more_parameters` are those of a feature, which are always exposed.
    """

    @scope("inputs")
    def __init__(
        self,
        generation: Generation,
        io: Io,
        exposed: Collection[str],
        more_parameters: Sequence[Parameter] = (),
    ) -> None:
        self._generation, self._io = generation, io
        self.prompts = PromptInputs(generation.prompter, io)
        if self.prompts.tools is not None:
            more_parameters = [*more_parameters, PARALLEL_TOOL_CALLS]
        if generation.grammar and generation.grammar.scores_choices:
            more_parameters = [*more_parameters, SCORE_CHOICES]
        more = {parameter.name: parameter for parameter in more_parameters}
        defaults, vocab_size = generation.defaults, generation.model.vocab_size
        known = PARAMETERS | WIDER_IN_A_CALL | more
        self.arguments = Arguments(
            known, [*exposed, *more], defaults, vocab_size, self.prompts.count
        )
        may_have_beams = "num_beams" in exposed or defaults["num_beams"] != 1
        self.settings = resolve_settings(self.arguments, generation.fixed, may_have_beams)
        self.constraint: Constraint | None = None
        self._gate: Gate | None = None
        self._choice_scores: ChoiceScores | None = None
        if grammar := generation.grammar:
            choices, eos, tools = add_choices(), self.settings.eos_token_ids, self.prompts.tools
            self.constraint, self._gate = add_constraint(
                grammar, choices, eos, tools, self.arguments
            )
            if grammar.scores_choices:
                choices = after(choices, self.constraint.automaton.table)  # That checks their size.
                self._choice_scores = ChoiceScores(choices, self.arguments, self.prompts.count)
                self.settings = self._choice_scores.settings(self.settings)

    def input_ids(self) -> tuple[Array, Array]:
        """Return the ids [texts, length] that the model reads, and which texts were truncated."""
        model, fixed = self._generation.model, self._generation.fixed
        checked = self.arguments.checked(self.settings.sequences_per_text)
        if self.constraint is not None:
            checked = after(checked, self.constraint.automaton.table)
        return self.prompts.input_ids(model, fixed.bos_token_id, self.arguments, checked)

    @scope("search")
    def search(self, ids: Array, start: Callable[[Array], State[Any]]) -> Search:
        """Check the limits, and prepare the search of `ids`. `start` has the model read them."""
        generation, arguments, settings = self._generation, self.arguments, self.settings
        model, engine = generation.model, generation.engine
        # An engine needs at least one text. So an empty batch gets a stand-in of one token, which
        # is dropped from the answer. So does each text of a call that only tokenizes.
        count = ids.size(0)
        is_idle = (count == 0) | only_tokenizes(arguments)
        ids = pad(ids[:, : where(is_idle, 0, ids.size(1))], 0, is_idle.astype(INT64), 0)
        ids = pad(ids, 0, (count == 0).astype(INT64), 0, axis=0)
        sequence_count = count * settings.sequences_per_text
        start_token = generation.fixed.decoder_start_token_id
        plan = make_plan(ids, arguments, start_token, model)
        expected_tokens = plan.max_new_tokens
        if generation.length_is_ceiling:
            plan, expected_tokens = under_ceiling(plan, arguments, engine.max_new_tokens)
        if self.constraint and generation.grammar and generation.grammar.gets_room:
            plan = with_room(plan, arguments, self._room(self.constraint, plan), model)
        max_steps = None
        if plan.max_new_tokens is not expected_tokens:
            max_steps = limits.WORK // maximum(sequence_count, 1)
        script = None
        if (scores := self._choice_scores) and self.constraint:
            tokenizer, token_bytes = generation.prompter.tokenizer, self.constraint.token_bytes
            script = scores.script(tokenizer, token_bytes, settings, model)
            plan = scores.plan(plan, script, model, self._in_reasoning(plan))
            expected_tokens = where(script.is_active, plan.max_new_tokens, expected_tokens)
        expected_tokens = after(expected_tokens, engine.check(settings, plan.max_new_tokens.max()))
        ids = after(ids, _require_within_work_limit(sequence_count, expected_tokens.max()))
        plan = plan._replace(max_new_tokens=where(is_idle, 0, plan.max_new_tokens))

        no_keys = partial(full, [ids.size(0) * settings.sequences_per_text], 0)
        keys = cond(settings.sampling, partial(sampling_keys, ids, settings), no_keys)
        stops = None
        if generation.stop_vocabulary:
            stops = StopStrings(generation.stop_vocabulary, settings.stop_strings, plan.history)
        per_text = settings.sequences_per_text
        first = self._first_grammar_state(plan, arange(ids.size(0) * per_text) // per_text)
        return Search(
            model,
            ids,
            ids,
            start(ids),
            settings,
            plan,
            keys,
            stops,
            max_steps,
            self.constraint,
            first,
            scores_picks=script is not None,
            script=script,
        )

    def _in_reasoning(self, plan: Plan) -> Array | None:
        """Return which prompts leave the reasoning open, or None if the model has none."""
        if self.constraint and self._gate and (markup := self._gate.markup.reasoning):
            return ends_in_opening(markup, self.constraint.token_bytes, plan.history)
        return None

    def _first_grammar_state(self, plan: Plan, texts: Array) -> Array:
        """Return a state for all sequences, or one for each. `texts` says whose each one is."""
        if (constraint := self.constraint) is None:
            return scalar(0)
        if (in_reasoning := self._in_reasoning(plan)) is None:
            return constraint.automaton.start
        is_held = in_reasoning[texts] & constraint.is_active  # Otherwise there is no such state.
        return where(is_held, REASONING, constraint.automaton.start)

    def _room(self, constraint: Constraint, plan: Plan) -> Array:
        """Return how many tokens a grammar and the reasoning add to the default length limit."""
        if self._gate is None or (in_reasoning := self._in_reasoning(plan)) is None:
            return constraint.room
        if self._gate.markup.own_opening:
            return constraint.room + REASONING_TOKENS
        return constraint.room + where(in_reasoning & constraint.is_active, REASONING_TOKENS, 0)

    @scope("outputs")
    def completions(
        self, search: Search, result: SearchResult, count: Array, paused: Array | None = None
    ) -> Completions:
        """Decode the results of the `count` texts, and end them at their stop strings.

        If the search has `paused`, the text leaves out what later tokens could still change.
        """
        result = SearchResult(*(part[:count] for part in result))
        tokens, scores = self._choice_scores.best(result) if self._choice_scores else result
        longest = pad((tokens >= 0).sum(2).reshape(-1), 0, 1, 0).max()
        tokens = tokens[:, :, : where(only_tokenizes(self.arguments), 0, longest)]
        scores, per_text = where(only_tokenizes(self.arguments), 0.0, scores), scores.size(1)
        rows = tokens.reshape(count * per_text, tokens.size(2))
        texts = arange(rows.size(0)) // per_text
        parts = self._parts(search, rows, texts, paused)
        text = self._decode(rows, scores, paused, parts)
        stopped = full([rows.size(0)], False)
        if search.stops is not None and parts is not None:
            # A stop string among the calls takes nothing from the text before them.
            text, _ = search.stops.cut(text, where(parts.has_calls[:, None], -1, rows), texts)
            stopped = search.stops.found(rows, texts)
        elif search.stops is not None:
            text, stopped = search.stops.cut(text, rows, texts)
        reason = where(stopped, _STOP, where(ends_in_eos(rows, self.settings), _EOS, _LENGTH))
        if paused is not None:
            text = text if search.stops is None else search.stops.hold_back(text, rows, paused)
            reason = where(paused, _PAUSED, reason)
        if self.constraint is not None:  # The limit cuts nothing from an answer that had to end.
            first = self._first_grammar_state(search.plan, texts)
            reason = where(self.constraint.is_whole(first, rows, reason == _LENGTH), _EOS, reason)

        reasoning = tool_calls = None
        if self._gate and parts and self._gate.markup.returns_reasoning:
            reasoning = parts.reasoning()
        if self._gate and parts and (offer := self._gate.offer):
            is_calling = (parts.has_calls | offer.requires_call) & (reason != _PAUSED)
            reason = where(is_calling, reason + _WITH_CALLS, reason)
            tool_calls = parts.calls(are_whole=reason == _EOS + _WITH_CALLS)
        reason = reason.reshape(count, per_text)
        return Completions(text, tokens, scores, reason, reasoning, tool_calls)

    def _parts(
        self, search: Search, rows: Array, texts: Array, paused: Array | None
    ) -> Parts | None:
        """Return the parts of the turns, or None if a turn of this bundle is only its text."""
        if self._gate is None or self.constraint is None:
            return None
        in_reasoning = self._in_reasoning(search.plan)
        in_reasoning = full([texts.size()], False) if in_reasoning is None else in_reasoning[texts]
        token_bytes, is_open = self.constraint.token_bytes, ~search.finished(rows, texts)
        return Parts(self._gate, token_bytes, rows, in_reasoning, is_open, paused)

    def _decode(
        self, rows: Array, scores: Array, paused: Array | None, parts: Parts | None
    ) -> Array:
        """Under a grammar, the text is exactly the bytes that the grammar has read.

        So is a text that is parted from its reasoning.
        """
        decode = partial(self._generation.prompter.tokenizer.decode, rows, paused)
        if (constraint := self.constraint) is None:
            return decode()

        def as_read() -> Array:
            text = constraint.token_bytes.text(rows, paused) if parts is None else parts.text()
            # Beam search fills its results up with banned tokens if it finds too few that fit.
            message = f"{NO_TOKEN_FITS}, or lower num_return_sequences"
            return require(text, (scores > -FLOAT_MAX).all(), message)

        if self._gate and self._gate.markup.own_opening and parts:
            return cond(constraint.is_active, as_read, parts.text)
        return cond(constraint.is_active, as_read, decode)

    @scope("outputs")
    def add_outputs(self, completions: Completions, ids: Array, truncated: Array) -> None:
        axes = {"batch": ids.size(0), "n": completions.scores.size(1)}
        text_output("output", self._io, completions.text, axes, "The generated text.")
        doc = "Its tokens, with EOS, padded with -1."
        add_output("output_ids", completions.tokens, [*axes, "length"], doc)
        add_output(
            "scores", completions.scores, [*axes], "Each result's beam score, or 0 without beams."
        )
        doc = "Why it ended: 0 at EOS, 1 at the length limit, 2 at a stop string, 3 if paused."
        if completions.tool_calls is not None:
            doc += " 4 after calls of tools, and 5 or 6 if the limit or a stop string cut those."
        add_output("finish_reason", completions.finish_reason, [*axes], doc)
        add_output("input_ids", ids, ["batch", "length"], "What the model read, padded with -1.")
        add_output("truncated", truncated, ["batch"], "Whether the input was cut.")
        if completions.reasoning is not None:
            doc = "What the model reasoned before its answer."
            text_output("reasoning", self._io, completions.reasoning, axes, doc)
        if (calls := completions.tool_calls) is not None:
            calls = calls.reshape(*axes.values(), calls.size(1), calls.size(2))
            doc = 'Each call as {"name": ..., "arguments": ...}. As UTF-8, padded with 0xFF.'
            add_output("tool_calls_utf8", calls, [*axes, "calls", "width"], doc)


def _require_within_work_limit(sequence_count: Array, new_tokens: Array) -> Array:
    work = sequence_count * maximum(new_tokens, limits.LEAST_LENGTH)
    return require(work, work <= limits.WORK, limits.TOO_MUCH_WORK)
