"""What one call of a stream hands to the next, through `next_state.*` and `state.*`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from onnxbake.graphs.core.array import BOOL, FLOAT, INT64, Array, DType, op
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, full, pad, scalar, table
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import model_graph, scope
from onnxbake.graphs.model import Model
from onnxbake.graphs.search.engine import Pause
from onnxbake.graphs.state import State
from onnxbake.graphs.tasks.generate.stream.checksums import Checksums, Summary

_INPUT_DOC = "Opaque. Empty to start afresh, or else the last call's next_{name}."
_OUTPUT_DOC = "Opaque. Feed it to the next call as {name}."
_STATUS_SIZE = 6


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
    """How much of the reasoning and the text the earlier pieces have held."""

    grammar_checksum: Array
    """Which grammar the search has. These last four are scalars."""

    pause: Pause
    model_state: State[Any]
    prompt_summary: Summary
    """That of `model_state.prompt`. A call that resumes keeps it, and so need not find it again."""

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
        checksum, floats = _add_input("checksum", INT64, 1), _add_input("norms", FLOAT, 1)
        # The drafters' state follows the norms, so that `--draft` adds no input.
        norm_count = sum(x.dtype == FLOAT for x in large) + 1
        claimed, drafting = Checksums(checksum, floats[:norm_count]), floats[norm_count:]
        prompt, layers = large[: len(like.prompt)], large[len(like.prompt) :]
        changing = [*integers, *layers, drafting]
        shapes = _shapes([*prompt, *changing])

        def check() -> list[Array]:
            summary = Summary.of(prompt)
            found = Checksums.of(shapes, [summary, Summary.of(changing)], bundle_id)
            return [found.matches(claimed), *summary]

        has_checksums = checksum.size() + floats.size() > 0
        is_given = has_checksums | _any_has_values([*prompt, *changing], shapes)
        is_valid, *summary = cond(is_given, check, lambda: [scalar(True), *Summary.of([])])
        message = (
            "state is from another bundle, or was changed: feed each next_state.X of one call back"
            " as state.X, or leave them all empty"
        )
        checked = require(is_valid, is_valid, message)
        input_ids, generated, status = (after(x, checked) for x in integers)

        status = pad(status, 0, _STATUS_SIZE, 0)
        paused, truncated, sent_bytes, grammar_checksum, grammar_state, length = (
            status[index] for index in range(_STATUS_SIZE)
        )
        return SavedState(
            input_ids=input_ids,
            generated=generated,
            paused=paused.astype(BOOL),
            truncated=truncated.astype(BOOL),
            sent_bytes=sent_bytes,
            grammar_checksum=grammar_checksum,
            pause=Pause(grammar_state, drafting),
            model_state=like.unflatten([length[None], *large]),
            prompt_summary=Summary(*summary),
        )

    @scope("state")
    def to_outputs(self, bundle_id: int) -> None:
        scalars = [self.paused, self.truncated, self.sent_bytes, self.grammar_checksum]
        scalars += [self.pause.grammar_state, self.model_state.lengths[0]]
        status = concat([x.astype(INT64)[None] for x in scalars])
        named = {"input_ids": self.input_ids, "generated": self.generated, "status": status}
        changing = [*named.values(), *self.model_state.tensors, self.pause.drafting]
        shapes = _shapes([*self.model_state.prompt, *changing])
        summaries = [self.prompt_summary, Summary.of(changing)]
        checksum, norms = Checksums.of(shapes, summaries, bundle_id)
        named |= _named_tensors(self.model_state)
        named |= {"checksum": checksum, "norms": concat([norms, self.pause.drafting])}
        for name, x in named.items():
            doc = _OUTPUT_DOC.format(name=f"state.{name}")
            add_output(f"next_state.{name}", x, _axes(x.ndim), doc)


def _shapes(tensors: Sequence[Array]) -> Array:
    return concat([op.Shape(x) for x in tensors])


def _any_has_values(tensors: Sequence[Array], shapes: Array) -> Array:
    """Return whether one of the tensors is not empty. It takes no further node for each tensor."""
    ranks = [x.ndim for x in tensors]
    # The axes of each tensor in `shapes`. A row repeats its last one to reach the highest rank.
    axes = [
        [min(end - rank + axis, end - 1) for axis in range(max(ranks))]
        for end, rank in zip(accumulate(ranks), ranks, strict=True)
    ]
    return (shapes > 0)[table(axes)].all(1).any()


def _example_state(model: Model) -> State[Any]:
    """Return a state that has the types and ranks of the model's, from a graph that is dropped."""
    with model_graph("example"):
        return model.start(full([1, 1], 0))


def _named_tensors(state: State[Any]) -> dict[str, Array]:
    parts: dict[str, Sequence[Array]] = {"prompt": state.prompt, "layers": state.tensors}
    return {f"{name}_{n}": x for name, part in parts.items() for n, x in enumerate(part)}


def _add_input(name: str, dtype: DType, ndim: int) -> Array:
    name = f"state.{name}"
    return add_input(name, dtype, _axes(ndim), _INPUT_DOC.format(name=name))


def _axes(ndim: int) -> list[str]:
    assert ndim > 0, "a scalar cannot be empty, so a state has none"
    return [str(axis) for axis in range(ndim)]
