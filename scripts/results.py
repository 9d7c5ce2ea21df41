"""Chooses where the results of `run` are written, and in which format."""

import argparse
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from onnxbake.builders.tasks.task import Task
from onnxbake.builders.writing.safe_files import as_write_error, replace, temporary_name, writable
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError, OnnxbakeError
from onnxbake.opening.data_file import files
from onnxbake.scripts.records.added_fields import AddedFields
from onnxbake.scripts.records.columns import Columns
from onnxbake.scripts.records.json_array import JsonArrayWriter, JsonFile
from onnxbake.scripts.records.json_lines import JsonLinesWriter
from onnxbake.scripts.records.output import Output, OutputFile, StandardOutput
from onnxbake.scripts.records.plain_text import LineWriter
from onnxbake.scripts.records.row import Writer
from onnxbake.scripts.records.table import SEPARATORS, Table
from onnxbake.scripts.records.table_writer import ColumnWriter, TableWriter
from onnxbake.scripts.reporting import report
from onnxbake.scripts.rows import PLAIN_FORMATS, Input, format_by_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    output_help = "a name that ends in .npy gets an array of embeddings (default: standard output)"
    add("-o", "--output", metavar="FILE", default="-", help=output_help)
    add("--json", action="store_true", help="write JSON Lines with every output of the bundle")
    add("--output-field", metavar="NAME", help="the column or field for the result")
    raw_help = "write results into a table unchanged, even if a spreadsheet would run them"
    add("--raw-cells", action="store_true", help=raw_help)


def is_typed(options: argparse.Namespace) -> bool:
    """Returns whether a person is typing the texts at a terminal."""
    return "-" in options.input and os.isatty(0)


def escapes(options: argparse.Namespace, inputs: Sequence[Input]) -> bool:
    """Returns whether plain results are kept to one line each, so that they match the input's."""
    is_one_text = [it.format for it in inputs] == ["whole"]
    is_conversation = is_typed(options) and options.output == "-" and sys.stdout.isatty()
    return bool(options.input) and not is_one_text and not is_conversation


def is_npy(options: argparse.Namespace) -> bool:
    return Path(options.output).suffix.lower() == ".npy"


def check_npy(options: argparse.Namespace, task: Task, bundle: Bundle) -> None:
    """Refuse what an array of vectors cannot hold."""
    if task.vector_size(bundle) is None:
        problem = f"a .npy file holds embeddings, and this bundle's task is {task.name}"
        raise InputError(f"{problem}: give -o another suffix")
    if options.json or options.output_field:
        flag = "--json" if options.json else "--output-field"
        raise InputError(f"a .npy file holds only the embeddings: drop {flag}")


def choose_writer(
    output: Output,
    options: argparse.Namespace,
    inputs: Sequence[Input],
    task: Task,
    results_per_row: int,
) -> Writer:
    """Returns a writer for the format of the inputs, or for JSON Lines if their formats differ."""
    columns = Columns.of(task, options.output_field)
    suffix_format = format_by_name(options.output)
    tables = [it.rows for it in inputs if isinstance(it.rows, Table)]
    arrays = [it.rows for it in inputs if isinstance(it.rows, JsonFile) and it.rows.is_array]
    plain = [it for it in inputs if it.format in PLAIN_FORMATS]
    is_mixed = len(inputs) not in (len(tables), len(arrays), len(plain))
    raw = options.raw_cells

    def added_fields() -> AddedFields:
        """A spreadsheet opens a file that is named as a table, even if it holds JSON."""
        keys = {key for it in inputs for key in it.field_names()}
        return AddedFields(columns, keys, options.json, suffix_format in SEPARATORS and not raw)

    writer: Writer
    if options.json or is_mixed:
        writer = JsonLinesWriter(output, added_fields(), results_per_row)
    elif tables:
        writer = TableWriter(output, tables, Columns.of_table(task, options.output_field), raw)
    elif arrays:
        writer = JsonArrayWriter(output, added_fields())
    elif suffix_format in SEPARATORS:
        writer = ColumnWriter(output, columns, results_per_row, SEPARATORS[suffix_format][0], raw)
    else:
        writer = LineWriter(output, columns, results_per_row, escapes(options, inputs))
    if suffix_format and suffix_format not in writer.formats:
        problem = f"{options.output} is written as {writer.formats[0]}, whatever its name"
        report(f"warning: {problem}: the format follows the input, or --json")
    return writer


@contextmanager
def opened(options: argparse.Namespace, inputs: Mapping[str, os.stat_result]) -> Iterator[Output]:
    """Yields the place to write the results to. `inputs` are the files that are read, by name.

    A file is written under a temporary name, and renamed at the end. If the run fails, an existing
    file is left as it was, and the finished rows stay in the temporary one.
    """
    output = options.output
    if output == "-":
        with suppress(OSError):  # `sys.stdout` may have been replaced, and have no descriptor.
            _refuse_to_overwrite_input(
                "standard output", os.fstat(sys.stdout.fileno()), options, inputs
            )
        yield (printed := StandardOutput())
        printed.finish()
        return
    target = writable(output, OnnxbakeError)
    if target.exists():
        _refuse_to_overwrite_input(output, target.stat(), options, inputs)
    unfinished = temporary_name(target)
    try:
        with as_write_error(output, OnnxbakeError):
            with closing(OutputFile(unfinished)) as file:
                yield file
            replace(target, unfinished)
    finally:
        if unfinished.exists() and unfinished.stat().st_size:
            report(f"the rows that were finished are in {unfinished}")
        else:
            unfinished.unlink(missing_ok=True)


def _refuse_to_overwrite_input(
    name: str,
    output: os.stat_result,
    options: argparse.Namespace,
    inputs: Mapping[str, os.stat_result],
) -> None:
    """Refuse to write a file that the command reads, under whatever name or link."""
    if not stat.S_ISREG(output.st_mode):
        return  # A terminal, for example, may be both the input and the output.
    cure = "name another file to write"
    if any(os.path.samestat(output, path.stat()) for path in files(Path(options.bundle))):
        raise OnnxbakeError(f"{name} is the bundle: {cure}")
    for input_name, status in inputs.items():
        if os.path.samestat(output, status):
            raise OnnxbakeError(f"{name} is also an input ({input_name}): {cure}")
    if options.output != "-" and options.output in options.texts:  # Its -i was likely forgotten.
        raise OnnxbakeError(f"{name} is also given as a text: {cure}")
