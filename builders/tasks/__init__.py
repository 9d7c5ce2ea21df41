"""One file for each task: its inputs, its outputs and the flow between them."""

from collections.abc import Callable
from typing import Any, Protocol

from onnxbake.builders.checkpoint.config import read_config
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.families import architectures
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.answer import build as answer
from onnxbake.builders.tasks.generate import build as generate
from onnxbake.builders.tasks.tokenize import build as tokenize
from onnxbake.bundle import Bundle


class Task(Protocol):
    def build(
        self, checkpoint: Checkpoint, options: Options, report: Callable[[str], object]
    ) -> dict[str, Any]:
        """Trace the task into the current graph, and return its part of the metadata."""

    def try_out(self, bundle: Bundle) -> None:
        """Call a bundle that was just written."""


TASKS: dict[str, Task] = {"generate": generate, "question-answering": answer, "tokenize": tokenize}


def task_of(checkpoint: Checkpoint) -> str:
    """The task that a checkpoint's architecture is for."""
    names = architectures(read_config(checkpoint))
    answers = any("ForQuestionAnswering" in name for name in names)
    return "question-answering" if answers else "generate"
