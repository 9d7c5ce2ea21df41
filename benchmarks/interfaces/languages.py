"""Times the cases in Python, and has the programs for Java and JavaScript do the same."""

import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import onnxbake
from benchmarks.harness.node import make, start_node
from benchmarks.harness.timing import take_turns
from benchmarks.interfaces.cases import Case, Pair
from benchmarks.interfaces.raw import Raw, open_session

_JAVA_FOLDER = Path(__file__).parents[2] / "runtime" / "java"

_Call = Callable[[], object]


def in_python(cases: Sequence[Case], seconds: float) -> Iterator[Pair]:
    for case in cases:
        raw, wrappers = _openers(case) if case.method == "open" else _callers(case)
        for interface, wrapped in wrappers.items():
            yield Pair(interface, case, *take_turns(raw, wrapped, seconds))


def _openers(case: Case) -> tuple[_Call, dict[str, _Call]]:
    wrapped = partial(onnxbake.Bundle, case.bundle, threads=1)
    wrappers = {"Python": wrapped, "Python, no checksum": partial(wrapped, checksum=False)}
    return partial(open_session, case.bundle), {**wrappers}


def _callers(case: Case) -> tuple[_Call, dict[str, _Call]]:
    raw = Raw(case.bundle, case.parameters, case.outputs)
    method = getattr(onnxbake.Bundle(case.bundle, threads=1), case.method)
    texts = [column[0] if case.rows == 1 else column for column in case.texts.values()]
    wrapped = partial(method, *texts, **case.parameters)
    if case.method == "stream":
        return lambda: [*raw.stream(case.texts)], {"Python": lambda: [*wrapped()]}
    return partial(raw.call, case.texts), {"Python": wrapped}


def in_java(cases: Sequence[Case], seconds: float) -> Iterator[Pair]:
    command, pipe = ["make", "--silent", "interfaces"], subprocess.PIPE
    program = subprocess.Popen(command, cwd=_JAVA_FOLDER, stdin=pipe, stdout=pipe, text=True)
    return _timed_by(program, cases, seconds)


def in_node(cases: Sequence[Case], seconds: float) -> Iterator[Pair]:
    make("build")
    return _timed_by(start_node("build/benchmark/interfaces.js", "Node"), cases, seconds)


def in_browser(cases: Sequence[Case], seconds: float) -> Iterator[Pair]:
    make("build", "chromium")
    return _timed_by(start_node("build/benchmark/interfaces.js", "Chromium"), cases, seconds)


def _timed_by(
    program: "subprocess.Popen[str]", cases: Sequence[Case], seconds: float
) -> Iterator[Pair]:
    """The program answers each case with a line: the two lists of times, for each interface."""
    with program:
        assert program.stdout
        for case in cases:
            print(json.dumps(asdict(case) | {"seconds": seconds}), file=program.stdin, flush=True)
            if not (line := program.stdout.readline()):
                raise RuntimeError(f"{program.args!r} has failed: its error is above")
            for interface, times in json.loads(line).items():
                yield Pair(interface, case, *times)
