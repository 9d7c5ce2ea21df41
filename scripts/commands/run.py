"""Run a bundle on texts from arguments, files or standard input."""

import argparse
import dataclasses
import os
from functools import partial
from typing import Any

from tqdm import tqdm

from onnxbake.bundle import Bundle, Cancellation, truncation_cure
from onnxbake.errors import InputError
from onnxbake.graphs.parameters import PARAMETERS_BY_TASK, Parameter
from onnxbake.scripts import results, rows
from onnxbake.scripts.batching import Runner
from onnxbake.scripts.records.row import Fields, Row
from onnxbake.scripts.reporting import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="FILE")
    rows.add_arguments(parser)
    results.add_arguments(parser)
    add("--batch-size", type=rows.positive, default=16, metavar="N", help="default: 16")
    add("--threads", type=rows.positive, metavar="N", help="default: all cores")
    for task, parameters in PARAMETERS_BY_TASK.items():
        add = parser.add_argument_group(
            f"parameters of {task} (default: as baked)" if parameters else None
        ).add_argument
        for name, parameter in parameters.items():
            add(f"--{name.replace('_', '-')}", help=parameter.help, **_flag(parameter))


def execute(options: argparse.Namespace) -> int:
    for text in options.texts:
        if os.path.isfile(text):  # noqa: PTH113 (pathlib raises on a long text)
            report(f"warning: {text} is taken as a text: to read that file, write -i {text}")
    if not options.texts and not options.input:
        options.input = ["-"]
    source = rows.Source(options)
    bundle = Bundle(options.bundle, threads=options.threads)
    task = bundle.metadata["task"]
    (call, main_output), inputs = _TASKS[task], source.read(task)
    names = (name for parameters in PARAMETERS_BY_TASK.values() for name in parameters)
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    runner = Runner(partial(call, bundle, given), options.batch_size)
    runner.run([])  # A bad parameter is one error, not one for each row.

    per_row = (bundle.metadata.get("defaults", {}) | given).get("num_return_sequences", 1)
    hidden = results.is_typed(options) or None  # None hides the bar unless it goes to a terminal.
    count = failed = 0
    with results.opened(options, source.files) as stream:
        writer = results.choose_writer(stream, options, inputs.parts, main_output, per_row)
        for row, found in tqdm(runner(iter(inputs)), unit=" texts", delay=1, disable=hidden):
            count, failed = count + 1, failed + bool(row.error)
            if row.error:
                report(f"error: {row.place}: {row.error}")
            elif found and found[0].get("truncated"):
                read = f"the model read only {len(found[0]['input_ids'])} tokens"
                report(f"warning: {row.place}: {read}: {truncation_cure(bundle)}")
            writer.write(row, found)
        if count == 0 and options.output != "-":
            raise InputError(f"the input has no text, so {options.output} is left as it was")
        writer.finish()
    return int(failed > 0)


def _generate(
    bundle: Bundle, parameters: Fields, batch: list[Row], cancellation: Cancellation
) -> list[list[Fields]]:
    found = bundle.run([row.text for row in batch], cancellation=cancellation, **parameters)
    return [[dataclasses.asdict(result) for result in row] for row in found]


def _answer(
    bundle: Bundle, parameters: Fields, batch: list[Row], cancellation: Cancellation
) -> list[list[Fields]]:
    questions, contexts = [row.text for row in batch], [row.context or "" for row in batch]
    found = bundle.answer(questions, contexts, cancellation=cancellation, **parameters)
    return [[dataclasses.asdict(answer)] for answer in found]


def _tokenize(
    bundle: Bundle, parameters: Fields, batch: list[Row], cancellation: Cancellation
) -> list[list[Fields]]:
    if parameters:
        raise InputError(f"this bundle only tokenizes: drop {', '.join(parameters)}")
    found = bundle.tokenize([row.text for row in batch], cancellation=cancellation)
    return [[{"input_ids": ids}] for ids in found]


_TASKS = {
    "generate": (_generate, "output"),
    "question-answering": (_answer, "answer"),
    "tokenize": (_tokenize, "input_ids"),
}
"""How to call a bundle of each task, and the output to show."""


def _flag(parameter: Parameter) -> dict[str, Any]:
    if parameter.kind == "strings":
        return {"action": "append", "metavar": "TEXT"}
    if parameter.kind == "ids":
        return {"action": "extend", "type": _ids, "metavar": "ID,ID"}
    if parameter.allowed() == "0 or 1":
        return {"type": _switch, "metavar": "0|1"}
    is_number = parameter.kind == "number"
    return {"type": float if is_number else int, "metavar": "X" if is_number else "N"}


def _ids(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} must be token ids, such as 3,7") from None


def _switch(text: str) -> int:
    if text.lower() not in ("0", "1", "false", "true"):
        raise argparse.ArgumentTypeError(f"{text} must be 0 or 1")
    return int(text.lower() in ("1", "true"))
