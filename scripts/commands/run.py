"""Run a bundle on texts from arguments, files or standard input."""

import argparse
import os
from collections.abc import Callable
from functools import partial

from tqdm import tqdm

from onnxbake.builders.tasks.registry import TASKS, task_of
from onnxbake.builders.tasks.task import Task
from onnxbake.bundle import Bundle
from onnxbake.cancellation import Cancellation
from onnxbake.errors import BundleError, InputError
from onnxbake.outputs import Result
from onnxbake.scripts import parameter_flags, results, rows, streaming
from onnxbake.scripts.batching import Runner
from onnxbake.scripts.records.npy import NpyWriter
from onnxbake.scripts.records.row import Fields, Row, Writer
from onnxbake.scripts.reporting import report
from onnxbake.truncation import truncation_cure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="FILE")
    rows.add_arguments(parser)
    results.add_arguments(parser)
    add("--stream", action="store_true", help="print each answer as it is written")
    add("--batch-size", type=rows.positive, metavar="N", help="default: by the task")
    add("--threads", type=rows.positive, metavar="N", help="default: all cores")
    parameter_flags.add_arguments(parser, TASKS.values())


def execute(options: argparse.Namespace) -> int:
    for text in options.texts:
        if os.path.isfile(text):  # noqa: PTH113 (pathlib raises on a long text)
            report(f"warning: {text} is taken as a text: to read that file, write -i {text}")
    if not options.texts and not options.input:
        options.input = ["-"]
    source = rows.Source(options)
    bundle = Bundle(options.bundle, threads=options.threads)
    task = task_of(bundle)
    if is_npy := results.is_npy(options):
        results.check_npy(options, task, bundle)
    inputs = source.read(task, keeps_blanks=is_npy)
    given = parameter_flags.given(options)
    if options.stream:
        streaming.check_run(options, inputs.parts, bundle, given)
    runner = Runner(partial(_call, task, bundle, given), options.batch_size or task.batch_size)
    runner.run([])  # An empty batch checks the parameters once, so that not every row fails.
    if options.stream:
        with results.opened(options, source.files) as stream:
            escape = results.escapes(stream, options, inputs.parts)
            return int(sum(not _stream_row(bundle, row, given, escape) for row in inputs) > 0)

    results_per_row = (bundle.metadata.get("defaults", {}) | given).get("num_return_sequences", 1)
    # With None, tqdm shows the bar only on a terminal.
    hide_progress = results.is_typed(options) or None
    count = failed = 0
    with results.opened(options, source.files) as stream:
        writer: Writer
        if is_npy and (size := task.vector_size(bundle)):
            writer = NpyWriter(stream, task.main_output, size)
        else:
            writer = results.choose_writer(stream, options, inputs.parts, task, results_per_row)
        for row, outputs in tqdm(
            runner(iter(inputs)), unit=" texts", delay=1, disable=hide_progress
        ):
            count += 1
            if row.error:
                failed += 1
                report(f"error: {row.place}: {row.error}")
            elif outputs and outputs[0].get("truncated"):
                _report_truncation(bundle, row, outputs[0].get("input_ids"))
            writer.write(row, outputs)
        if count == 0 and options.output != "-":
            raise InputError(f"the input has no text, so {options.output} is left as it was")
        writer.finish()
    return int(failed > 0)


def _call(
    task: Task, bundle: Bundle, parameters: Fields, batch: list[Row], cancellation: Cancellation
) -> list[list[Fields]]:
    """Returns each row's results. The second texts are passed only to a task that takes them."""
    texts = [row.text for row in batch], [row.second or "" for row in batch]
    used = texts[: len(task.text_inputs)]
    return task.call(bundle, *used, cancellation=cancellation, **parameters)


def _stream_row(bundle: Bundle, row: Row, parameters: Fields, escape: bool) -> bool:
    """Prints the answer to one row as it comes, and returns whether it has one."""

    def answer(show: Callable[[str], None], cancellation: Cancellation) -> Result:
        if row.error:
            raise InputError(row.error)
        stream = bundle.stream(row.text, cancellation=cancellation, **parameters)
        for piece in stream:
            show(piece)
        return stream.result

    try:
        result = streaming.print_answer(answer, escape=escape)
    except (InputError, BundleError) as error:
        report(f"error: {row.place}: {error}")
        return False
    if result.truncated:
        _report_truncation(bundle, row, result.input_ids)
    return True


def _report_truncation(bundle: Bundle, row: Row, input_ids: list[int] | None) -> None:
    read = "a part of it" if input_ids is None else f"{len(input_ids)} tokens"
    report(f"warning: {row.place}: the model read only {read}: {truncation_cure(bundle)}")
