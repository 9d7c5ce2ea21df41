"""Puts together the programs in C, Go and Rust, which all take the same steps.

Each makes every input empty, gives the texts, runs the bundle and prints an output. It asks the
session for the inputs' names and types, so it keeps working when the bundle is baked again.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from onnxbake.builders.tasks.task import Task
from onnxbake.scripts.snippets.example import (
    CHUNK_TOKENS,
    PAUSED_NOTE,
    ROLES_NOTE,
    TELEMETRY_NOTE,
    Example,
    Shown,
    shown_outputs,
)

if TYPE_CHECKING:
    import onnx_ir as ir

_NOTES = {
    "telemetry_note": TELEMETRY_NOTE,
    "paused_note": PAUSED_NOTE,
    "empty_note": 'Every input must be fed, and an empty one means "not given".',
}


@dataclass(frozen=True, kw_only=True)
class Language:
    """The parts of a program, as templates with `$name` fields. A comment starts with `//`."""

    indent: str
    escape: Callable[[str], str]
    """Spells one character that cannot stand for itself in a string literal."""

    program: str
    """Fields: `path`, the `body` of `main`, and the `functions` that this body calls."""

    one_call: str
    """Fields: `printing`."""

    stream: str
    """Fields: the `parameters` to feed in each call, and the name of the `output` to print."""

    feeds: Mapping[str, str]
    """The statement that sets an input, by its type. Fields: its `name`, `values` and `count`."""

    feeders: Mapping[str, str]
    """The function that each of those statements calls."""

    printers: Mapping[str, str]
    """The function that prints one text or all the numbers of an output, by its type."""

    print_numbers: str
    """Fields: the name of the `output`."""

    print_rows: str
    """Prints text outputs side by side. Fields: their `names`, and the `count` of those."""

    def call(self, path: Path, graph: ir.Graph, task: Task) -> str:
        example = Example.of(graph, task)
        # Bytes are preferred, because a string ends at NUL on its way through C.
        outputs = shown_outputs(graph, task, prefers_bytes=True)
        prompt = [
            _Feed(f"{name}_utf8", "UINT8", rows)
            if example.takes(f"{name}_utf8")
            else _Feed(name, "STRING", rows)
            for name, rows in example.texts.items()
        ]
        prompt += [_Feed("role", "INT64", example.roles)] if example.roles else []
        parameters = [_Feed("chunk_tokens", "INT64", [CHUNK_TOKENS])] if example.streams else []
        body = [f"// {ROLES_NOTE}"] if example.roles else []
        body += map(self._feeding, prompt)
        body.append(self._running(outputs, parameters))
        functions = dict.fromkeys(self.feeders[it.dtype] for it in [*prompt, *parameters])
        return _filled(
            self.program,
            path=self.literal(str(path.resolve())),
            body=textwrap.indent("\n".join(body), self.indent),
            functions="\n\n".join([*functions, self.printers[outputs[0].dtype]]),
        )

    def literal(self, value: str | int) -> str:
        """Returns source code for the value, in ASCII. No text can end a literal early."""
        if isinstance(value, int):
            return str(value)
        quoted = value.replace("\\", "\\\\").replace('"', '\\"')
        # In C, two question marks can start a trigraph.
        spelled = re.sub(r"[^ -~]|(?<=\?)\?", lambda found: self.escape(found[0]), quoted)
        return f'"{spelled}"'

    def _feeding(self, feed: _Feed) -> str:
        return _filled(
            self.feeds[feed.dtype],
            name=self.literal(feed.name),
            values=", ".join(map(self.literal, feed.values)),
            count=len(feed.values),
        )

    def _running(self, outputs: list[Shown], parameters: list[_Feed]) -> str:
        """Returns the statements that run the bundle and print. Only a stream has `parameters`."""
        names = [self.literal(output.name) for output in outputs]
        if parameters:
            feeding = "\n".join(map(self._feeding, parameters))
            return _filled(self.stream, parameters=feeding, output=names[0])
        if outputs[0].dtype in ("UINT8", "STRING"):
            printing = _filled(self.print_rows, names=", ".join(names), count=len(names))
        else:
            printing = _filled(self.print_numbers, output=names[0])
        return _filled(self.one_call, printing=printing)


@dataclass(frozen=True)
class _Feed:
    name: str
    dtype: str
    values: Sequence[str] | Sequence[int]


def _filled(template: str, **fields: object) -> str:
    return Template(template).substitute(_NOTES, **fields)
