"""The list of tasks, and the ways to find one in it."""

from onnxbake.builders.tasks.answer.task import QuestionAnswering
from onnxbake.builders.tasks.classify.task import TextClassification
from onnxbake.builders.tasks.embed.task import Embed
from onnxbake.builders.tasks.entities.task import TokenClassification
from onnxbake.builders.tasks.generate.task import Generate
from onnxbake.builders.tasks.rerank.task import Rerank
from onnxbake.builders.tasks.task import Task, Traits
from onnxbake.builders.tasks.tokenize.task import Tokenize
from onnxbake.builders.tasks.transcribe.task import Transcribe
from onnxbake.builders.tasks.zero_shot.task import ZeroShotClassification
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError, BundleError

TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        Transcribe(),  # Its class would fit the next one too.
        Generate(),
        Embed(),
        Rerank(),
        TextClassification(),
        ZeroShotClassification(),
        TokenClassification(),
        QuestionAnswering(),
        Tokenize(),
    )
}

PARAMETERS = {name: each for task in TASKS.values() for name, each in task.parameters.items()}
"""Those of all tasks. A name means the same in every task that has it."""


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise BakeError(f"this version has no --task {name}: use {' or '.join(TASKS)}")
    return TASKS[name]


def task_for(traits: Traits) -> Task:
    """The default task for a checkpoint. If none fits, generation says what is supported."""
    return next((task for task in TASKS.values() if task.fits(traits)), Generate())


def task_of(bundle: Bundle) -> Task:
    if (name := bundle.metadata["task"]) not in TASKS:
        raise BundleError(
            f"this version has no task {name}, which the bundle has: upgrade onnxbake"
        )
    return TASKS[name]
