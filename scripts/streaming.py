"""Prints answers piece by piece, for `run --stream` and `chat`."""

import argparse
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnxbake.builders.tasks.registry import task_of
from onnxbake.bundle import Bundle
from onnxbake.calling.cancellation import Cancellation
from onnxbake.calling.outputs import Result
from onnxbake.errors import BundleError, InputError, TruncationWarning
from onnxbake.scripts.interruptible import run_interruptibly
from onnxbake.scripts.records.plain_text import escaped
from onnxbake.scripts.rows import PLAIN_FORMATS, Input


def can_stream(bundle: Bundle) -> bool:
    return "stream" in bundle.metadata["features"]


def check_run(
    options: argparse.Namespace, inputs: Sequence[Input], bundle: Bundle, given: Mapping[str, Any]
) -> None:
    """Refuse what `run --stream` cannot do, once and before any text is run."""
    flags = {
        "--json": options.json,
        "--output": options.output != "-",
        "--output-field": options.output_field,
        "--raw-cells": options.raw_cells,
        "--batch-size": options.batch_size,
    }
    for flag, is_given in flags.items():
        if is_given:
            raise InputError(f"--stream prints plain text, one text at a time: drop it or {flag}")
    for part in inputs:
        if part.format not in PLAIN_FORMATS:
            raise InputError(f"--stream prints plain text, and cannot write {part.format}: drop it")
    if "features" not in (task := task_of(bundle)).options:
        raise BundleError(f"this bundle's task is {task.name}, which cannot stream: drop --stream")
    if not can_stream(bundle):
        raise BundleError("this bundle cannot stream: bake it with --with stream, or drop --stream")
    if {**bundle.metadata["defaults"], **given}["num_return_sequences"] > 1:
        raise InputError("--stream prints one answer: drop it, or give --num-return-sequences 1")


def print_answer(
    answer: Callable[[Callable[[str], None], Cancellation], Result], *, escape: bool
) -> Result:
    """Runs `answer`, and prints each piece that it passes to its first argument.

    The line is ended even if the answer fails or is interrupted. With `escape`, the answer takes
    only that one line. It is left to the caller to report a truncated input.
    """

    def show(piece: str) -> None:
        sys.stdout.write(escaped(piece) if escape else piece)
        sys.stdout.flush()

    try:
        with warnings.catch_warnings(action="ignore", category=TruncationWarning):
            return run_interruptibly(lambda cancellation: answer(show, cancellation))
    finally:
        print(flush=True)
