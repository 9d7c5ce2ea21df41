"""The inputs of `--with grammar`, and the constraint that they and any tools put on a call."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT32, UINT8, Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.grammar.automaton import Transitions
from onnxbake.graphs.grammar.reading import EMPTY_TEXT_ONLY, from_choices, from_tensor
from onnxbake.graphs.grammar.vocabulary import GrammarVocabulary
from onnxbake.graphs.search.constraint import Constraint
from onnxbake.graphs.tasks.generate.turn.gate import Gate
from onnxbake.graphs.tasks.generate.turn.markup import Markup
from onnxbake.graphs.tasks.generate.turn.offer import add_offer

_CHOICES_DOC = (
    "The output is exactly one of these texts. As UTF-8, padded with 0xFF. No rows for the default."
)
_GRAMMAR_DOC = (
    "The output matches this, from `onnxbake grammar`. Empty for the default, -1 for none."
)


class GrammarFeature(NamedTuple):
    vocabulary: GrammarVocabulary
    default: npt.NDArray[np.int32] | None
    """The grammar of a call that gives none."""

    gets_room: bool
    """Whether a grammar raises the baked length limit. It does unless the user chose that limit."""

    markup: Markup | None = None
    """None if a turn is only its text, with no reasoning and no calls."""

    any_call: npt.NDArray[np.int32] | None = None
    """The default of `tool_grammar`, which takes any arguments. None if there are no tools."""

    scores_choices: bool = False
    """Whether the bundle has the feature `scores`."""


def add_choices() -> Array:
    return add_input("choices", UINT8, ["count", "width"], _CHOICES_DOC)


def add_constraint(
    feature: GrammarFeature,
    choices: Array,
    eos_token_ids: Array,
    tools: Array | None,
    arguments: Arguments,
) -> tuple[Constraint, Gate | None]:
    """Add the inputs of the grammars. `choices` and any `tools` are those inputs."""
    answer, has_answer = _add_answer(choices, feature.default)
    if (markup := feature.markup) is None:
        return Constraint(answer, has_answer, feature.vocabulary, eos_token_ids), None
    offer = None
    if tools is not None and feature.any_call is not None:
        offer = add_offer(tools, arguments, feature.any_call)
    gate = Gate(markup, answer, has_answer, offer)
    joined = Transitions(*cond(gate.is_active, gate.transitions, lambda: answer))
    vocabulary = feature.vocabulary
    return Constraint(joined, gate.is_active, vocabulary, eos_token_ids, has_free_text=True), gate


def _add_answer(choices: Array, default: npt.NDArray[np.int32] | None) -> tuple[Transitions, Array]:
    """Add the input `grammar`. Either it or `choices` replaces the baked `default`.

    Returns the automaton of the answer, and whether the call has one.
    """
    grammar = add_input("grammar", INT32, ["count"], _GRAMMAR_DOC)
    is_given = grammar.size() > 0
    is_lifted = (grammar.size() == 1) & (grammar[:1] == -1).all()
    is_own = is_given & ~is_lifted
    message = "choices and grammar cannot be combined: give one of them"
    has_choices = require(choices.size(0) > 0, (choices.size(0) == 0) | ~is_own, message)

    baked = constant(EMPTY_TEXT_ONLY if default is None else default, INT32)
    tensor = cond(is_own, lambda: grammar, lambda: baked)
    transitions = cond(has_choices, lambda: from_choices(choices), lambda: from_tensor(tensor))
    return Transitions(*transitions), has_choices | is_own | (~is_given & (default is not None))
