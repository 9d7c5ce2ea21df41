"""The flags that give a call's parameters, such as `--num-beams`."""

import argparse
from collections.abc import Iterable
from typing import Any

from onnxbake.builders.tasks.registry import PARAMETERS, TASKS
from onnxbake.builders.tasks.task import Task
from onnxbake.graphs.parameters import Parameter
from onnxbake.scripts import grammar_flags

_LISTS = [name for task in TASKS.values() for name in task.required_lists]
_LIST_HELP = 'Required. For texts with commas, write a JSON list: ["a, b", "c"].'


def add_arguments(parser: argparse.ArgumentParser, tasks: Iterable[Task]) -> None:
    """Add a group of flags for each task. A parameter of several tasks is in the first one's."""
    added = set()
    for task in tasks:
        names = [name for name in task.parameters if name not in added]
        added.update(names)
        note = "The default of each is the one that was baked." if names else None
        group = parser.add_argument_group(f"parameters of {task.name}", note)
        for name in task.required_lists:
            group.add_argument(f"--{name}", action="append", metavar="A,B", help=_LIST_HELP)
        for name in names:
            parameter, flag = PARAMETERS[name], f"--{name.replace('_', '-')}"
            settings = _argparse_settings(parameter)
            settings["metavar"] = task.metavars.get(name, settings["metavar"])
            group.add_argument(flag, help=parameter.help, **settings)
    grammar_flags.add_arguments(parser)


def given(options: argparse.Namespace) -> dict[str, Any]:
    """Returns the parameters whose flags were used."""
    values = {name: getattr(options, name, None) for name in PARAMETERS}
    used = {name: value for name, value in values.items() if value is not None}
    for name in _LISTS:
        if texts := getattr(options, name, None):
            used[name] = [it for text in texts for it in grammar_flags.parse_choices(text, name)]
    return used | grammar_flags.given(options)


def _argparse_settings(parameter: Parameter) -> dict[str, Any]:
    if parameter.kind == "strings":
        return {"action": "append", "metavar": "TEXT"}
    if parameter.kind == "ids":
        return {"action": "extend", "type": _parse_ids, "metavar": "ID,ID"}
    if parameter.allowed() == "0 or 1":
        return {"type": _parse_switch, "metavar": "0|1"}
    is_number = parameter.kind == "number"
    return {"type": float if is_number else int, "metavar": "X" if is_number else "N"}


def _parse_ids(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} must be token ids, such as 3,7") from None


def _parse_switch(text: str) -> int:
    if text.lower() not in ("0", "1", "false", "true"):
        raise argparse.ArgumentTypeError(f"{text} must be 0 or 1")
    return int(text.lower() in ("1", "true"))
