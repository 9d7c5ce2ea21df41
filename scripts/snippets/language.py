"""Puts a program together from the templates of its language. All take the same steps.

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

if TYPE_CHECKING:
    import onnx_ir as ir

_NOTES = {
    "telemetry_note": "ONNX Runtime sends telemetry, unless this is set before it starts.",
    "paused_note": "3 means paused: call again with the parameters and new state, but no prompt.",
    "empty_note": 'Every input must be fed, and an empty one means "not given".',
}
_ROLES_NOTE = "Each row of text is a message. Its role is 0 (system), 1 (user) or 2 (assistant)."
_SAMPLES_NOTE = "Make this file with: ffmpeg -i INPUT -ac 1 -ar 16000 -f f32le speech.f32"
_MESSAGES, _ROLES = ["Hi", "Hello!", "What is tea?"], [1, 2, 1]
_CHUNK_TOKENS = 4


@dataclass(frozen=True, kw_only=True)
class Language:
    """The parts of a program, as templates with `$name` fields."""

    indent: str
    comment: str = "//"
    prefers_bytes: bool = True
    """Whether to use a text's `_utf8` twin. Most bindings cut a string at NUL, or garble emoji."""

    escape: Callable[[str], str]
    """Spells one character that cannot stand for itself in a string literal."""

    program: str
    """Fields: `path`, the `body` of `main`, and the `functions` that this body calls."""

    one_call: str
    """Fields: `printing`."""

    stream: str
    """Fields: the `parameters` to feed in each call, and the name of the `output` to print."""

    feeds: Mapping[str, str]
    """The statement that sets an input, by its type. Fields: its `name`, `values` and `count`.

    The one value of a `FLOAT` input is the path of a file that holds its bytes.
    """

    feeders: Mapping[str, str]
    """The function that such a statement calls, if it needs one."""

    printers: Mapping[str, str]
    """The function that prints one text or all the numbers of an output, by its type, if any."""

    print_numbers: str
    """Fields: the name of the `output`."""

    print_rows: str
    """Prints text outputs side by side. Fields: their `names`, and the `count` of those."""

    def call(self, path: Path, graph: ir.Graph, task: Task) -> str:
        """Returns the program for the bundle at `path`. It uses each feature that `graph` has."""
        inputs = {value.name: value for value in graph.inputs}
        outputs = {value.name: value for value in graph.outputs}
        is_chat = "role" in inputs
        texts = {"text": _MESSAGES} if is_chat else {key: [it] for key, it in task.example.items()}
        lists = {**texts, **task.required_lists}
        prompt = [_Feed(*self._form(name, inputs), rows) for name, rows in lists.items()]
        prompt += [_Feed("role", "INT64", _ROLES)] if is_chat else []
        has_audio = "audio" in inputs
        samples_file = str(path.resolve().with_name("speech.f32"))
        prompt += [_Feed("audio", "FLOAT", [samples_file])] if has_audio else []
        streams = "chunk_tokens" in inputs
        parameters = [_Feed("chunk_tokens", "INT64", [_CHUNK_TOKENS])] if streams else []
        shown = dict(self._form(it, outputs) for it in task.printed_tensors or [task.main_output])
        (shown_type,) = set(shown.values())

        body = [f"{self.comment} {_ROLES_NOTE}"] if is_chat else []
        body += [f"{self.comment} {_SAMPLES_NOTE}"] if has_audio else []
        body += [*map(self._feeding, prompt), self._running([*shown], shown_type, parameters)]
        feeders = dict.fromkeys(self.feeders.get(it.dtype) for it in [*prompt, *parameters])
        return _filled(
            self.program,
            path=self.literal(str(path.resolve())),
            body=textwrap.indent("\n".join(body), self.indent),
            functions="\n\n".join(filter(None, [*feeders, self.printers.get(shown_type)])),
        )

    def literal(self, value: str | int) -> str:
        """Returns source code for the value, in ASCII. No text can end a literal early."""
        if isinstance(value, int):
            return str(value)
        quoted = value.replace("\\", "\\\\").replace('"', '\\"')
        # In C, two question marks can start a trigraph.
        spelled = re.sub(r"[^ -~]|(?<=\?)\?", lambda found: self.escape(found[0]), quoted)
        return f'"{spelled}"'

    def _form(self, name: str, values: Mapping[str | None, ir.Value]) -> tuple[str, str]:
        """Returns the name and the type of a tensor, or of its `_utf8` twin in its place."""
        names = [f"{name}_utf8", name] if self.prefers_bytes else [name, f"{name}_utf8"]
        return next((it, str(values[it].dtype)) for it in names if it in values)

    def _feeding(self, feed: _Feed) -> str:
        return _filled(
            self.feeds[feed.dtype],
            name=self.literal(feed.name),
            values=", ".join(map(self.literal, feed.values)),
            count=len(feed.values),
        )

    def _running(self, outputs: list[str], dtype: str, parameters: list[_Feed]) -> str:
        """Returns the statements that run the bundle and print. Only a stream has `parameters`."""
        names = list(map(self.literal, outputs))
        if parameters:
            feeding = "\n".join(map(self._feeding, parameters))
            return _filled(self.stream, parameters=feeding, output=names[0])
        if dtype in ("UINT8", "STRING"):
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
