"""Bake a model into one ONNX file."""

import argparse
import gc
import json
import shlex
import sys
import time
from typing import Any

from onnxbake.builders.options import DECLARED, Option
from onnxbake.builders.tasks.registry import PARAMETERS, TASKS
from onnxbake.builders.tasks.task import Task
from onnxbake.errors import InputError
from onnxbake.grammar.feeds import CONSTRAINTS
from onnxbake.opening import data_file
from onnxbake.scripts.grammar_flags import parse_choices
from onnxbake.scripts.second_input import SecondInput

_LITERALS = {"none": None, "null": None, "true": True, "false": False}
_SLOW_IN_BROWSERS = (
    "This int4 runs slowly in a browser. For one, use --precision int8, or add --portable."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a hub id or a folder, of a checkpoint or an adapter")
    add("-o", "--output", metavar="FILE", required=True, help="the bundle to write")
    for option in DECLARED:
        add(option.spelling, dest=option.name, help=option.flag.help, **_argparse_settings(option))
    parser.epilog = f"The tasks are {', '.join(TASKS)}."


def _argparse_settings(option: Option) -> dict[str, Any]:
    if isinstance(option.default, bool):
        return {"action": "store_false" if option.default else "store_true"}
    parsers = {"defaults": _parse_setting, "template_options": _parse_variable, "prompts": _split}
    if option.name in parsers:
        return {"metavar": option.metavar, "type": parsers[option.name], "action": _SetEntry}
    if option.metavar == "N":
        return {"metavar": option.metavar, "type": int}
    if option.flag.repeats:
        return {"metavar": option.metavar, "action": "append"}
    return {"metavar": option.metavar, "default": option.default}


class _SetEntry(argparse.Action):
    """Collects the pairs of a flag that may be repeated into a dict."""

    def __call__(self, _parser: object, options: object, pair: Any, _flag: object = None) -> None:
        setattr(options, self.dest, (getattr(options, self.dest) or {}) | dict([pair]))


def execute(options: argparse.Namespace) -> int:
    start = time.monotonic()
    # Few of a bake's objects become garbage, and collecting less often saves a sixth of its time.
    gc.set_threshold(1_000_000)
    from onnxbake.builders.bake import bake  # The other commands start faster without it.

    path = bake(
        options.model,
        options.output,
        **{option.name: getattr(options, option.name) for option in DECLARED},
        progress=lambda stage: print(f"{stage} ...", file=sys.stderr),
    )
    seconds = time.monotonic() - start
    files = data_file.files(path)
    size = sum(file.stat().st_size for file in files) / 1e6
    names = " and ".join(map(str, files))
    print(f"Baked {options.model} into {names}: {size:.1f} MB, in {seconds:.0f} s.")
    if options.precision == "int4" and not options.portable:
        print(_SLOW_IN_BROWSERS)
    arguments = _example_arguments(TASKS[data_file.peek(path)["task"]])
    print(f"Try it with `onnxbake run {shlex.quote(str(path))} {arguments}`.")
    gc.freeze()  # This spares Python a last collection over all those objects on exit.
    return 0


def _example_arguments(task: Task) -> str:
    """Returns example texts to type after `onnxbake run FILE`."""
    if not task.text_inputs:
        return "speech.wav"
    (_, text), *others = task.example.items()
    flags = [f'{SecondInput(name).flag} "{example}"' for name, example in others]
    flags += [f"--{name} {','.join(items)}" for name, items in task.required_lists.items()]
    return " ".join([f'"{text}"', *flags]) if flags else '"some text"'


def _split(argument: str) -> tuple[str, str]:
    name, equals, text = argument.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {argument} as NAME=VALUE")
    return name.strip(), text


def _split_pair(argument: str) -> tuple[str, str]:
    """As `_split`, for a name that is an identifier, in which a hyphen stands for an underscore."""
    name, text = _split(argument)
    return name.replace("-", "_"), text


def _parse_variable(argument: str) -> tuple[str, Any]:
    """Returns the name and the value of a chat template's variable.

    The value is read as JSON where it can be, and else as text. `True` counts as `true`.
    """
    name, text = _split_pair(argument)
    try:
        return name, json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return name, text


def _parse_setting(argument: str) -> tuple[str, Any]:
    """Returns the name and the value of a `NAME=VALUE` argument.

    The value is read as JSON where it can be. Token ids need no brackets, as in `3,7`, and a
    parameter that takes strings gets the text as it is, unless that is a JSON list.
    """
    name, text = _split_pair(argument)
    if text.lower() in _LITERALS:
        return name, _LITERALS[text.lower()]
    if name == "choices":
        try:
            return name, parse_choices(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
    if name in CONSTRAINTS:
        return name, text
    kind = PARAMETERS[name].kind if name in PARAMETERS else None
    if kind == "strings" and not text.startswith('["'):
        return name, text
    try:
        return name, json.loads(f"[{text.strip('[]')}]" if kind == "ids" else text)
    except ValueError:
        if kind == "strings":
            raise argparse.ArgumentTypeError(f"{text} is not a whole JSON list") from None
        return name, _number_or_text(text)


def _number_or_text(text: str) -> float | str:
    """Returns a float if the text is one that JSON refuses, such as `.5`, and else the text."""
    try:
        return float(text)
    except ValueError:
        return text
