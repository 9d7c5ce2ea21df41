"""Run a bundle on texts from arguments, files or standard input."""

import argparse
import os
from functools import partial
from typing import Any

from tqdm import tqdm

from onnxbake.builders.tasks.registry import PARAMETERS, TASKS, task_of
from onnxbake.builders.tasks.task import Task
from onnxbake.bundle import Bundle
from onnxbake.cancellation import Cancellation
from onnxbake.errors import InputError
from onnxbake.graphs.parameters import Parameter
from onnxbake.scripts import results, rows
from onnxbake.scripts.batching import Runner
from onnxbake.scripts.records.row import Fields, Row
from onnxbake.scripts.reporting import report
from onnxbake.truncation import truncation_cure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="FILE")
    rows.add_arguments(parser)
    results.add_arguments(parser)
    add("--batch-size", type=rows.positive, default=16, metavar="N", help="default: 16")
    add("--threads", type=rows.positive, metavar="N", help="default: all cores")
    groups = {name: parser.add_argument_group(f"parameters of {name}") for name in TASKS}
    for name, parameter in PARAMETERS.items():
        group = next(groups[task.name] for task in TASKS.values() if name in task.parameters)
        group.description = "The default of each is the one that was baked."
        group.add_argument(
            f"--{name.replace('_', '-')}", help=parameter.help, **_argparse_settings(parameter)
        )


def execute(options: argparse.Namespace) -> int:
    for text in options.texts:
        if os.path.isfile(text):  # noqa: PTH113 (pathlib raises on a long text)
            report(f"warning: {text} is taken as a text: to read that file, write -i {text}")
    if not options.texts and not options.input:
        options.input = ["-"]
    source = rows.Source(options)
    bundle = Bundle(options.bundle, threads=options.threads)
    task = task_of(bundle)
    inputs = source.read(task)
    given = {name: value for name in PARAMETERS if (value := getattr(options, name)) is not None}
    runner = Runner(partial(_call, task, bundle, given), options.batch_size)
    runner.run([])  # An empty batch checks the parameters once, so that not every row fails.

    results_per_row = (bundle.metadata.get("defaults", {}) | given).get("num_return_sequences", 1)
    # With None, tqdm shows the bar only on a terminal.
    hide_progress = results.is_typed(options) or None
    count = failed = 0
    with results.opened(options, source.files) as stream:
        writer = results.choose_writer(
            stream, options, inputs.parts, task.main_output, results_per_row
        )
        for row, outputs in tqdm(
            runner(iter(inputs)), unit=" texts", delay=1, disable=hide_progress
        ):
            count += 1
            if row.error:
                failed += 1
                report(f"error: {row.place}: {row.error}")
            elif outputs and outputs[0].get("truncated"):
                read = f"the model read only {len(outputs[0]['input_ids'])} tokens"
                report(f"warning: {row.place}: {read}: {truncation_cure(bundle)}")
            writer.write(row, outputs)
        if count == 0 and options.output != "-":
            raise InputError(f"the input has no text, so {options.output} is left as it was")
        writer.finish()
    return int(failed > 0)


def _call(
    task: Task, bundle: Bundle, parameters: Fields, batch: list[Row], cancellation: Cancellation
) -> list[list[Fields]]:
    """Returns each row's results. The contexts are passed only to a task with two text inputs."""
    texts = [row.text for row in batch], [row.context or "" for row in batch]
    used = texts[: len(task.text_inputs)]
    return task.call(bundle, *used, cancellation=cancellation, **parameters)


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
