"""Run a bundle on texts from arguments, files or standard input."""

import argparse
import dataclasses
import json
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from onnxbake.bundle import Bundle, Cancellation
from onnxbake.errors import InputError, OnnxbakeError
from onnxbake.graphs.parameters import PARAMETERS, Parameter
from onnxbake.scripts import rows
from onnxbake.scripts.batching import Fields, Runner
from onnxbake.scripts.rows import Row


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="FILE")
    rows.add_arguments(parser)
    add("-o", "--output", metavar="FILE", type=Path, help="default: standard output")
    add("--json", action="store_true", help="write JSON Lines with every output of the bundle")
    add("--batch-size", type=_positive, default=16, metavar="N", help="default: 16")
    add("--threads", type=_positive, metavar="N", help="default: all cores")
    group = parser.add_argument_group("generation parameters (default: as baked)")
    for name, parameter in PARAMETERS.items():
        group.add_argument(f"--{name.replace('_', '-')}", help=parameter.help, **_flag(parameter))


def execute(options: argparse.Namespace) -> int:
    for text in options.texts:
        if os.path.isfile(text):  # noqa: PTH113 (pathlib raises on a long text)
            _report(f"warning: {text} is taken as a text: to read that file, write -i {text}")
    if not options.texts and not options.input:
        options.input = ["-"]
    source = rows.read_rows(options)
    bundle = Bundle(options.bundle, threads=options.threads)
    call, main_output = _TASKS[bundle.metadata["task"]]
    given = {name: value for name in PARAMETERS if (value := getattr(options, name)) is not None}
    runner = Runner(partial(call, bundle, given), options.batch_size)
    runner.run([])  # A bad parameter is one error, not one for each row.

    as_json = options.json or rows.is_json(options)
    typed = "-" in options.input and sys.stdin.isatty()
    failed = 0
    with _output(options.output) as stream:
        hidden = typed or None  # None hides the bar unless it goes to a terminal.
        for row, results in tqdm(runner(source), unit=" texts", delay=1, disable=hidden):
            if row.error:
                failed += 1
                _report(f"error: {row.place}: {row.error}")
            elif results[0].get("truncated"):
                read = f"the model read only {len(results[0]['input_ids'])} tokens"
                _report(f"warning: {row.place}: {read}: split it, or raise --max-input-length")
            shown = results if options.json else [{main_output: r[main_output]} for r in results]
            for line in _records(row, shown) if as_json else _lines(shown):
                tqdm.write(line, stream)
            stream.flush()
    return int(failed > 0)


def _generate(
    bundle: Bundle, parameters: Fields, texts: list[str], cancellation: Cancellation
) -> list[list[Fields]]:
    rows = bundle.run(texts, cancellation=cancellation, **parameters)
    return [[dataclasses.asdict(result) for result in results] for results in rows]


def _tokenize(
    bundle: Bundle, parameters: Fields, texts: list[str], cancellation: Cancellation
) -> list[list[Fields]]:
    if parameters:
        raise InputError(f"this bundle only tokenizes: drop {', '.join(parameters)}")
    return [[{"input_ids": ids}] for ids in bundle.tokenize(texts, cancellation=cancellation)]


_TASKS = {"generate": (_generate, "output"), "tokenize": (_tokenize, "input_ids")}
"""How to call a bundle of each task, and the output to show."""


def _lines(results: list[Fields]) -> list[str]:
    """A bad row leaves an empty line, so that the others keep their places."""
    return [str(value) for result in results for value in result.values()] or [""]


def _records(row: Row, results: list[Fields]) -> list[str]:
    fields = results or [{"error": f"{row.place}: {row.error}"}]
    given = row.record or ({} if row.error else {"text": row.text})
    return [json.dumps(given | added, ensure_ascii=False) for added in fields]


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    """A file is written under another name, which keeps the finished rows if the run fails."""
    if path is None:
        yield sys.stdout
        return
    if path.is_dir():
        raise OnnxbakeError(f"{path} is a folder: name the file to write")
    unfinished = path.with_name(f"{path.name}.{secrets.token_hex(2)}.partial")
    try:
        with unfinished.open("x", encoding="utf-8", errors="backslashreplace") as stream:
            yield stream
        unfinished.replace(path)
    except OSError as error:
        cure = "choose a folder that exists, is writable and has room"
        raise OnnxbakeError(f"cannot write {path} ({error.strerror}): {cure}") from error
    finally:
        if unfinished.exists():
            _report(f"the rows that were finished are in {unfinished}")


def _report(message: str) -> None:
    tqdm.write(f"onnxbake: {message}", sys.stderr)


def _flag(parameter: Parameter) -> dict[str, Any]:
    if parameter.kind == "strings":
        return {"action": "append", "metavar": "TEXT"}
    if parameter.kind == "ids":
        return {"action": "extend", "type": _ids, "metavar": "ID,ID"}
    if parameter.allowed() == "0 or 1":
        return {"type": int, "metavar": "0|1"}
    is_number = parameter.kind == "number"
    return {"type": float if is_number else int, "metavar": "X" if is_number else "N"}


def _ids(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} must be token ids, such as 3,7") from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} must be a whole number above 0")
    return int(text)
