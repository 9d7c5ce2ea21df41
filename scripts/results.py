"""Writing the results of `run`, as lines of text or as JSON Lines."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from onnxbake.builders.output import beside, explained, replace, writable
from onnxbake.data_file import files
from onnxbake.errors import OnnxbakeError
from onnxbake.scripts import rows
from onnxbake.scripts.batching import Fields
from onnxbake.scripts.rows import Row


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", default="-", help="default: standard output")
    add("--json", action="store_true", help="write JSON Lines with every output of the bundle")
    add("--output-field", metavar="NAME", help="the field for the result in JSON Lines")


def report(message: str) -> None:
    tqdm.write(f"onnxbake: {message}", sys.stderr)


@dataclass
class Writer:
    stream: TextIO
    options: argparse.Namespace
    main_output: str
    replaced: set[str] = field(default_factory=set)

    def write(self, row: Row, results: list[Fields]) -> None:
        """A bad row has no results, and leaves an empty line or a record with an `error`."""
        if self.options.json or rows.is_json(self.options):
            added = [self._fields(result) for result in results]
            failure = [{"error": f"{row.place}: {row.error}"}]
            lines = [self._record(row, fields) for fields in added or failure]
        else:
            lines = [str(result[self.main_output]) for result in results] or [""]
        for line in lines:
            tqdm.write(line, self.stream)
        self.stream.flush()

    def _fields(self, result: Fields) -> Fields:
        others = {name: value for name, value in result.items() if name != self.main_output}
        main = {self.options.output_field or self.main_output: result[self.main_output]}
        return main | others if self.options.json else main

    def _record(self, row: Row, fields: Fields) -> str:
        key = "text" if row.context is None else "question"
        given = row.record or ({} if row.error else {key: row.text})
        ours = {*fields, "error"}
        for name in sorted(ours & given.keys() - self.replaced):
            self.replaced.add(name)
            cure = "to keep it, rename it or give --output-field"
            report(f"warning: {row.place}: the input's field {name!r} is not copied: {cure}")
        kept = {name: value for name, value in given.items() if name not in ours}
        return json.dumps(kept | fields, ensure_ascii=False)


@contextmanager
def opened(output: str, bundle: str) -> Iterator[TextIO]:
    """A file is written under another name, which keeps the finished rows if the run fails."""
    if output == "-":
        yield sys.stdout
        return
    target = writable(output, OnnxbakeError)
    if target.exists() and any(map(target.samefile, files(Path(bundle)))):
        raise OnnxbakeError(f"{output} is the bundle: name another file to write")
    unfinished = beside(target)
    try:
        with explained(output, OnnxbakeError):
            with unfinished.open("x", encoding="utf-8", errors="backslashreplace") as stream:
                yield stream
            replace(target, unfinished)
    finally:
        if unfinished.exists() and unfinished.stat().st_size:
            report(f"the rows that were finished are in {unfinished}")
        else:
            unfinished.unlink(missing_ok=True)
