"""The inputs of `--with grammar`, and the constraint that they put on a call."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import INT32, UINT8, Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.grammar.automaton import Transitions
from onnxbake.graphs.grammar.reading import EMPTY_TEXT_ONLY, from_choices, from_tensor
from onnxbake.graphs.grammar.vocabulary import GrammarVocabulary
from onnxbake.graphs.search.constraint import Constraint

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


def add_constraint(feature: GrammarFeature, eos_token_ids: Array) -> Constraint:
    """Add the inputs `choices` and `grammar`. Either of them replaces a baked grammar."""
    choices = add_input("choices", UINT8, ["count", "width"], _CHOICES_DOC)
    grammar = add_input("grammar", INT32, ["count"], _GRAMMAR_DOC)
    is_given = grammar.size() > 0
    is_lifted = (grammar.size() == 1) & (grammar[:1] == -1).all()
    is_own = is_given & ~is_lifted
    message = "choices and grammar cannot be combined: give one of them"
    has_choices = require(choices.size(0) > 0, (choices.size(0) == 0) | ~is_own, message)

    baked = constant(EMPTY_TEXT_ONLY if feature.default is None else feature.default, INT32)
    tensor = cond(is_own, lambda: grammar, lambda: baked)
    transitions = cond(has_choices, lambda: from_choices(choices), lambda: from_tensor(tensor))
    is_active = has_choices | is_own | (~is_given & (feature.default is not None))
    return Constraint(Transitions(*transitions), is_active, feature.vocabulary, eos_token_ids)
