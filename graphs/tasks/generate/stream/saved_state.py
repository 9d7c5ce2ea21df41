"""What one call of a stream hands to the next, through `next_state.*` and `state.*`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from onnxbake.graphs.core.array import BOOL, FLOAT, INT64, Array, DType, op
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.functions import concat, full, pad
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import model_graph, scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.state import State
from onnxbake.graphs.tasks.generate.stream.seal import Seal

_INPUT_DOC = "Opaque. Empty to start afresh, or else the last call's next_{name}."
_OUTPUT_DOC = "Opaque. Feed it to the next call as {name}."


@dataclass(frozen=True)
class SavedState:
    """The state of a search that has paused or ended. With no state, all of it is empty or 0."""

    input_ids: Array
    """[texts, length]: the prompt that the model has read."""

    generated: Array
    """[time]: the tokens of a paused search so far."""

    paused: Array
    truncated: Array
    sent_bytes: Array
    """How much of the text the earlier pieces have held."""

    grammar_state: Array
    grammar_checksum: Array
    """The state of the grammar, and which grammar it is. These last five are scalars."""

    model_state: State[Any]

    @property
    def exists(self) -> Array:
        return op.Size(self.input_ids) > 0

    @staticmethod
    @scope("state")
    def from_inputs(model: Model, bundle_id: int) -> "SavedState":
        """Add the inputs. The call fails unless they are all empty, or as `to_outputs` left them.

        `model_state` does not wait for that check, so that its large tensors are not copied.
        Whatever reads it must therefore also depend on another field.
        """
        like = _example_state(model)
        integers = [_add_input(*it) for it in (("input_ids", INT64, 2), ("generated", INT64, 1))]
        integers.append(_add_input("status", INT64, 1))
        large = [_add_input(name, x.dtype, x.ndim) for name, x in _named_tensors(like).items()]
        claimed = Seal(_add_input("checksum", INT64, 1), _add_input("norms", FLOAT, 1))

        found = Seal.of([*integers, *large], bundle_id)
        sizes = concat([op.Size(x)[None] for x in (*integers, *claimed)])
        is_empty = (sizes == 0).all() & (found.norms == 0.0).all()
        is_valid = is_empty | found.matches(claimed)
        message = (
            "state is from another bundle, or was changed: feed each next_state.X of one call back"
            " as state.X, or leave them all empty"
        )
        checked = require(is_valid, is_valid, message)
        input_ids, generated, status = (after(x, checked) for x in integers)

        status = pad(status, 0, 5, 0)
        count = len(like.prompt_cache)
        # The model has been given a token for each one that it has generated.
        state = replace(like, prompt_cache=large[:count]).restore(large[count:], generated.size())
        paused, truncated = (status[index].astype(BOOL) for index in (0, 1))
        sent_bytes, grammar_state, checksum = (status[index] for index in (2, 3, 4))
        return SavedState(
            input_ids, generated, paused, truncated, sent_bytes, grammar_state, checksum, state
        )

    @scope("state")
    def to_outputs(self, bundle_id: int) -> None:
        grammar = self.grammar_state, self.grammar_checksum
        scalars = self.paused, self.truncated, self.sent_bytes, *grammar
        status = [x.astype(INT64)[None] for x in scalars]
        named = {"input_ids": self.input_ids, "generated": self.generated, "status": concat(status)}
        named |= _named_tensors(self.model_state)
        named |= Seal.of(list(named.values()), bundle_id)._asdict()
        for name, x in named.items():
            doc = _OUTPUT_DOC.format(name=f"state.{name}")
            add_output(f"next_state.{name}", x, _axes(x.ndim), doc)


def _example_state(model: Model) -> State[Any]:
    """Return a state that has the types and ranks of the model's, from a graph that is dropped."""
    with model_graph("example"):
        return model.start(full([1, 1], 0))


def _named_tensors(state: State[Any]) -> dict[str, Array]:
    parts: dict[str, Sequence[Array]] = {"prompt": state.prompt_cache, "layers": state.tensors}
    return {f"{name}_{n}": x for name, part in parts.items() for n, x in enumerate(part)}


def _add_input(name: str, dtype: DType, ndim: int) -> Array:
    name = f"state.{name}"
    return add_input(name, dtype, _axes(ndim), _INPUT_DOC.format(name=name))


def _axes(ndim: int) -> list[str]:
    assert ndim > 0, "a scalar cannot be empty, so a state has none"
    return [str(axis) for axis in range(ndim)]
