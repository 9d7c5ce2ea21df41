"""A command imports, reads and shows only what it needs."""

import subprocess
import sys
import threading
from importlib.metadata import version
from itertools import count

from onnxbake.scripts import batching, reporting
from onnxbake.scripts.records.row import Row
from tests.support import ROOT

_RUN = """
import sys
from onnxbake.scripts.cli import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""


def test_run_imports_nothing_slow_that_it_does_not_use():
    bundle = ROOT / "tests" / "released" / "v0.2.0" / "released-0.2-embed.onnx"
    printed = subprocess.check_output([sys.executable, "-c", _RUN, "run", bundle, "a"], text=True)
    vector, modules = printed.splitlines()
    assert vector.startswith("[")
    slow = {"importlib.metadata", "onnx", "onnxbake.scripts.commands.build", "tqdm", "transformers"}
    assert slow & set(modules.split()) == set()


def test_the_version_needs_no_command(cli):
    assert cli("--version")[:2] == (0, f"onnxbake {version('onnxbake')}\n")


def test_only_a_terminal_gets_a_progress_bar(monkeypatch):
    rows = iter("abc")
    assert reporting.with_progress(rows, " texts") is rows
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    bar = reporting.with_progress(rows, " texts")
    assert (bar.unit, [*bar]) == (" texts", ["a", "b", "c"])


def test_an_endless_input_is_read_only_a_little_ahead():
    too_far = threading.Event()

    def endless():
        for number in count():
            if number > 12:  # One window was taken, and two may wait.
                too_far.set()
            yield Row(str(number))

    windows = batching._windows(endless(), 4)
    taken = next(windows)
    assert not too_far.wait(0.1)
    while len(taken) < 40:
        taken += next(windows)
    assert [row.place for row in taken[:40]] == [*map(str, range(40))]
