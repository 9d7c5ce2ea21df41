"""The flags that give a task's second text input, such as `--context` or `--query`."""

import argparse
from dataclasses import dataclass

from onnxbake.builders.tasks.registry import TASKS
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import InputError

_TASKS_BY_INPUT = {task.second_input: task for task in TASKS.values() if task.second_input}


@dataclass(frozen=True)
class SecondInput:
    """What the command line says about one such input."""

    name: str
    text: str | None = None
    file: str | None = None
    field: str | None = None

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def is_shared(self) -> bool:
        """Whether there is one text for all the rows that have none of their own."""
        return self.text is not None or self.file is not None

    def cure(self, task: Task) -> str:
        """Returns the advice for a row that lacks this input."""
        both = " and ".join(task.text_inputs)
        return f"give {self.flag} or {self.flag}-file, or a table or JSON with {both}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, task in _TASKS_BY_INPUT.items():
        flag, first = SecondInput(name).flag, next(iter(task.text_inputs))
        need = "may have" if task.is_second_optional else "needs"
        add = parser.add_argument_group(f"{task.name} (each {first} {need} a {name})").add_argument
        add(flag, metavar="TEXT", help=f"the {name} of the rows that have none")
        add(f"{flag}-file", metavar="FILE", help="the same, from a file; - for standard input")
        add(f"{flag}-field", metavar="NAME", help=f"its column or field (default: {name})")


def given(options: argparse.Namespace) -> SecondInput | None:
    """Returns the input whose flags were used. The bundle's task is not known yet."""
    every = [
        SecondInput(name, *(getattr(options, name + it) for it in ("", "_file", "_field")))
        for name in _TASKS_BY_INPUT
    ]
    used = [each for each in every if each.is_shared or each.field]
    if not used:
        return None
    second, *others = used
    if others:
        raise InputError(f"no task takes a {second.name} and a {others[0].name}: drop one")
    if second.text is not None and second.file is not None:
        raise InputError(f"there is a {second.flag} and a {second.flag}-file: drop one")
    if second.file == "-" and "-" in options.input:
        first = next(iter(_TASKS_BY_INPUT[second.name].text_inputs))
        raise InputError(f"standard input has the {second.name}: give the {first}s as arguments")
    return second


def for_task(second: SecondInput | None, task: Task) -> SecondInput | None:
    """Returns the task's second input, if it has one. The flags of any other are refused."""
    own = SecondInput(task.second_input) if task.second_input else None
    if second and second.name != task.second_input:
        cure = f"drop the {second.name}" + (f", or give it as {own.flag}" if own else "")
        raise InputError(f"this bundle's task is {task.name}: {cure}")
    return second or own
