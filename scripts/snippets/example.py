"""Chooses the output that a printed program shows, whatever its language."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onnxbake.builders.tasks.task import Task

if TYPE_CHECKING:
    import onnx_ir as ir


def shown_output(graph: ir.Graph, task: Task, *, prefers_bytes: bool) -> tuple[str, str, int]:
    """Returns the name, element type and rank of the task's main output, or of its `_utf8` twin."""
    outputs = {value.name: value for value in graph.outputs}
    names = [task.main_output, f"{task.main_output}_utf8"]
    name = next(name for name in (names[::-1] if prefers_bytes else names) if name in outputs)
    return name, str(outputs[name].dtype), len(outputs[name].shape or ())
