"""Chooses what a printed program feeds and shows, whatever its language."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from onnxbake.builders.tasks.task import Task
from onnxbake.errors import BundleError

if TYPE_CHECKING:
    import onnx_ir as ir

CHUNK_TOKENS = 4
ROLES_NOTE = "Each row of text is a message. Its role is 0 (system), 1 (user) or 2 (assistant)."
TELEMETRY_NOTE = "ONNX Runtime sends telemetry, unless this is set before it starts."
STATE_NOTE = "The state is empty at first."
PAUSED_NOTE = "3 means paused: call again with the same parameters, the new state and no prompt."

_MESSAGES, _ROLES = ["Hi", "Hello!", "What is tea?"], [1, 2, 1]


@dataclass(frozen=True)
class Example:
    """The call that a program makes. It uses each feature that the bundle has."""

    inputs: list[ir.Value]
    """The graph's inputs, except for the state, which a program finds by its prefix."""

    state_types: list[ir.DataType]
    """The element types that occur in the state. There are none unless the bundle streams."""

    texts: dict[str, list[str]]
    """The rows of each text input. Only a conversation has more than one."""

    roles: list[int]

    @staticmethod
    def of(graph: ir.Graph, task: Task) -> Example:
        inputs = [value for value in graph.inputs if not is_state(value)]
        for name in (str(value.name) for value in inputs):
            if not (name.isascii() and name.isidentifier()):  # It would become code in a program.
                raise BundleError(f"onnxbake names no input {name!r}: bake the bundle again")
        types = sorted({value.dtype for value in graph.inputs if is_state(value) and value.dtype})
        if any(value.name == "role" for value in inputs):
            return Example(inputs, types, {"text": _MESSAGES}, _ROLES)
        return Example(inputs, types, {name: [it] for name, it in task.example.items()}, [])

    @property
    def streams(self) -> bool:
        return bool(self.state_types)

    def takes(self, name: str) -> bool:
        return any(value.name == name for value in self.inputs)


def is_state(value: ir.Value) -> bool:
    return str(value.name).startswith(("state.", "next_state."))


class Shown(NamedTuple):
    """An output that a program prints."""

    name: str
    dtype: str
    rank: int


def shown_outputs(graph: ir.Graph, task: Task, *, prefers_bytes: bool) -> list[Shown]:
    """Returns the outputs to print, or their `_utf8` twins."""
    outputs = {value.name: value for value in graph.outputs}

    def shown(wanted: str) -> Shown:
        names = [wanted, f"{wanted}_utf8"]
        name = next(name for name in (names[::-1] if prefers_bytes else names) if name in outputs)
        return Shown(name, str(outputs[name].dtype), len(outputs[name].shape or ()))

    return [shown(name) for name in task.printed_tensors or [task.main_output]]
