"""Run a bundle on texts from arguments, files or standard input, or on WAV files."""

import argparse
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from onnxbake.builders.tasks.registry import TASKS, task_of
from onnxbake.builders.tasks.task import Task
from onnxbake.bundle import Bundle
from onnxbake.calling.cancellation import Cancellation
from onnxbake.calling.outputs import Result
from onnxbake.errors import BundleError, IncompleteAnswerError, InputError
from onnxbake.scripts import parameter_flags, recordings, results, rows, streaming
from onnxbake.scripts.batching import Runner
from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.npy import NpyWriter
from onnxbake.scripts.records.output import OutputFile
from onnxbake.scripts.records.row import Fields, Row, Writer
from onnxbake.scripts.reporting import report, with_progress
from onnxbake.scripts.tally import Tally


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="FILE")
    rows.add_arguments(parser)
    results.add_arguments(parser)
    recordings.add_arguments(parser)
    add("--stream", action="store_true", help="print each answer or segment as it is written")
    add("--batch-size", type=rows.positive, metavar="N", help="default: by the task")
    add("--threads", type=rows.positive, metavar="N", help="default: all cores")
    add("--no-checksum", action="store_true", help="open the bundle without checking its CRC-32")
    parameter_flags.add_arguments(parser, TASKS.values())


def execute(options: argparse.Namespace) -> int:
    if not options.texts and not options.input:
        options.input = ["-"]
    source = rows.InputSource(options)
    bundle = Bundle(options.bundle, threads=options.threads, checksum=not options.no_checksum)
    if task_of(bundle).text_inputs:
        return _run_on_texts(options, source, bundle)
    for file in source.files:
        file.close()
    return recordings.run(options, bundle, parameter_flags.given(options))


def _run_on_texts(options: argparse.Namespace, source: rows.InputSource, bundle: Bundle) -> int:
    task = task_of(bundle)
    if options.subtitles:
        raise InputError(f"this bundle's task is {task.name}, and has no times: drop --subtitles")
    for text in options.texts:
        if os.path.isfile(text):  # noqa: PTH113 (pathlib raises on a long text)
            report(f"warning: {text} is taken as a text: to read that file, write -i {text}")
    if is_npy := results.is_npy(options):
        results.check_npy(options, task, bundle)
    inputs = source.read(task)
    given = parameter_flags.given(options)
    if options.stream:
        streaming.check_run(options, inputs.parts, bundle, given)
    call = partial(_call, task, bundle, given)
    runner = Runner(call, options.batch_size or task.batch_size, _example(task))
    runner.run([])  # An empty batch checks the parameters once, so that not every row fails.
    tally = Tally(bundle, given)
    results_per_row = (bundle.metadata["defaults"] | given).get("num_return_sequences", 1)
    with results.opened(options, {file.name: file.status for file in source.files}) as output:
        if options.stream:
            escape = results.escapes(options, inputs.parts)
            for row in inputs:
                tally.add(*_stream_row(bundle, runner, row, given, escape))
        else:
            writer: Writer
            if is_npy and isinstance(output, OutputFile) and (size := task.vector_size(bundle)):
                writer = NpyWriter(output, Columns.of(task, None), size)
            else:
                writer = results.choose_writer(output, options, inputs.parts, task, results_per_row)
            ran = runner(iter(inputs))
            for row, outputs in ran if results.is_typed(options) else with_progress(ran, " texts"):
                writer.write(row, tally.add(row, outputs))
            if isinstance(output, OutputFile) and not tally.good:
                _keep_old_file(output, options.output, tally)
            writer.finish()
    tally.report_answers_at_limit()
    return int(tally.failed > 0)


def _keep_old_file(output: OutputFile, name: str, tally: Tally) -> None:
    """Ends a run that has no result, unless its rows of errors would replace nothing."""
    is_old = Path(name).exists()
    if is_old or not tally.failed:
        output.discard()
        problem = "no row has a result" if tally.failed else "the input has no text"
        raise InputError(f"{problem}, so {name} is {'left as it was' if is_old else 'not written'}")


def _example(task: Task) -> Row:
    text, *second = task.text_inputs.values()
    return Row("the example", text, second=next(iter(second), None))


def _call(
    task: Task, bundle: Bundle, parameters: Fields, batch: list[Row], cancellation: Cancellation
) -> list[list[Fields]]:
    """Returns each row's results. The second texts are passed only to a task that takes them."""
    texts = [row.text for row in batch], [row.second or "" for row in batch]
    used = texts[: len(task.text_inputs)]
    return task.call(bundle, *used, cancellation=cancellation, **parameters)


def _stream_row(
    bundle: Bundle, runner: Runner, row: Row, parameters: Fields, escape: bool
) -> tuple[Row, list[Fields]]:
    """Prints the answer to one row as it comes, and returns what `runner` would yield for it."""

    def answer(show: Callable[[str], None], cancellation: Cancellation) -> Result:
        stream = bundle.stream(row.text, cancellation=cancellation, **parameters)
        try:
            for piece in stream:
                show(piece)
        except IncompleteAnswerError as error:
            return error.results[0][0]  # `Tally` fails it, as it does without --stream.
        return stream.result

    if row.error or row.is_skipped:
        print(flush=True)
        return row, []
    try:
        return row, [asdict(streaming.print_answer(answer, escape=escape))]
    except (InputError, BundleError) as error:
        if isinstance(error, BundleError):
            runner.check_bundle()
        return row._replace(error=str(error)), []
