"""The list of tasks, and the ways to find one in it."""

from collections.abc import Sequence

from onnxbake.builders.tasks.answer.task import QuestionAnswering
from onnxbake.builders.tasks.generate.task import Generate
from onnxbake.builders.tasks.task import Task
from onnxbake.builders.tasks.tokenize.task import Tokenize
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError, BundleError

TASKS: dict[str, Task] = {task.name: task for task in (Generate(), QuestionAnswering(), Tokenize())}

PARAMETERS = {name: each for task in TASKS.values() for name, each in task.parameters.items()}
"""Those of all tasks. A name means the same in every task that has it."""


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise BakeError(f"this version has no --task {name}: use {' or '.join(TASKS)}")
    return TASKS[name]


def task_for(architectures: Sequence[str]) -> Task:
    """The default task for a checkpoint. If none fits, generation says what is supported."""
    return next((task for task in TASKS.values() if task.fits(architectures)), Generate())


def task_of(bundle: Bundle) -> Task:
    if (name := bundle.metadata["task"]) not in TASKS:
        raise BundleError(
            f"this version has no task {name}, which the bundle has: upgrade onnxbake"
        )
    return TASKS[name]
