"""Times whole processes: `onnxbake run` beside a raw script, and the start-up of each command."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure, median_and_range, take_turns
from benchmarks.interfaces import raw
from benchmarks.interfaces.cases import Case, Pair, in_bulk, repeated
from benchmarks.interfaces.models import MINILM

_ONNXBAKE = ("-m", "onnxbake.scripts.cli")
_REPEATS = 5
_SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


def in_run(cases: Sequence[Case], seconds: float) -> Iterator[Pair]:
    """A tiny case is mostly start-up. A stream is left out, as Python's row has its cost."""
    with tempfile.TemporaryDirectory() as scratch:
        lines = Path(scratch, "lines.txt")
        for case in cases:
            if case.method not in ("open", "stream"):
                bulk = in_bulk(case)
                if case.method == "answer":  # The lines of `run` are questions.
                    bulk = replace(bulk, texts=dict(reversed(bulk.texts.items())))
                *shared, name = bulk.texts
                lines.write_text("".join(f"{it}\n" for it in bulk.texts[name]), "utf-8")
                described = json.dumps(asdict(replace(bulk, texts=repeated(bulk.texts, 1))))
                script = _python(raw.__file__, described, lines, case.rows)
                given = case.parameters | {other: bulk.texts[other][0] for other in shared}
                flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
                arguments = "run", case.bundle, "-i", lines, "--threads=1", *flags
                command = _python(*_ONNXBAKE, *arguments)
                yield Pair("onnxbake run", bulk, *take_turns(script, command, seconds))


def print_start_ups(bundles: Mapping[str, Path], scratch: Path) -> None:
    schema, grammar = scratch / "schema.json", scratch / "out.grammar"
    schema.write_text(json.dumps(_SCHEMA))
    onnxbake = partial(_python, *_ONNXBAKE)
    quick = {
        "Python alone": _python("-c", "pass"),
        "import onnxruntime": _python("-c", "import onnxruntime"),
        "import onnxbake": _python("-c", "import onnxbake"),
        "--help": onnxbake("--help"),
        "run, one text to MiniLM": onnxbake("run", bundles["MiniLM"], "Hello"),
        "inspect MiniLM": onnxbake("inspect", bundles["MiniLM"]),
        "chat, one turn of the tiny model": onnxbake(
            "chat", bundles["stream"], "--max-new-tokens=1"
        ),
        "grammar --regex": onnxbake("grammar", "--regex", "[0-9]+", "-o", grammar),
        "grammar --json-schema": onnxbake("grammar", "--json-schema", schema, "-o", grammar),
    }
    slow = {
        "build MiniLM at fp32": onnxbake("build", MINILM, "-o", scratch / "built.onnx"),
        "verify that bundle": onnxbake("verify", scratch / "built.onnx"),
    }
    print_head("Command", "ms")
    measure(quick, repeats=1)  # This compiles the modules.
    for name, times in (measure(quick, _REPEATS) | measure(slow, repeats=1)).items():
        print_row(name, median_and_range(times))


def _python(*arguments: object) -> Callable[[], None]:
    """Returns what runs Python to its end. It keeps its bytecode, as an installation would."""
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-P", *map(str, arguments)]

    def run() -> None:
        ended = subprocess.run(command, input=b"Hello\n", capture_output=True, env=variables)
        if ended.returncode:
            raise RuntimeError(f"{command} has failed: {ended.stderr.decode()}")

    return run
