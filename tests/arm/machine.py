"""An emulated processor with one version of ONNX Runtime, which can stand in for the native one."""

import contextlib
import functools
import itertools
import os
import pickle
import platform
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import onnxruntime
import pytest

import onnxbake
from tests.support import ROOT

FOLDER = ROOT / ".venv" / "arm64"
"""The Makefile puts the emulator and each version of ONNX Runtime here."""

PROCESSORS = {"plain": "cortex-a53", "dotprod": "neoverse-n1", "i8mm": "neoverse-v1"}
"""qemu's processors, by the instructions for which ONNX Runtime has integer kernels."""

RUNTIMES = ["1.23.0", "1.28.0", "newest"]
"""On 1.23, int4 sums tokens in fours. On 1.28, it crashes on scales that are in an outer graph."""

MAIN = [("dotprod", "1.23.0"), ("i8mm", "1.28.0"), ("plain", "newest")]
"""These pairs have each processor and each runtime once, and show both of those faults."""


def parameters(pairs):
    """Returns the values for the fixture `machine`. Only the main ones are in the short form."""

    def parameter(pair):
        marks = [pytest.mark.arm, pytest.mark.xdist_group("-".join(pair))]
        marks += [] if pair in MAIN else [pytest.mark.slow]
        return pytest.param(pair, id="-".join(pair), marks=marks)

    return list(map(parameter, pairs))


on_main_machines = pytest.mark.parametrize("machine", parameters(MAIN), indirect=True)
"""For a long test that multiplies no integers, and so gains little from the other pairs."""


class CrashError(Exception):
    """The emulated process has died. The next request starts another."""


class Machine:
    def __init__(self, processor, runtime):
        self._environment = os.environ | {
            "QEMU_CPU": PROCESSORS[processor],
            "PYTHONPATH": str(FOLDER / f"onnxruntime-{runtime}"),
        }
        self._worker, self._keys = None, itertools.count()
        self.bundle = functools.cache(lambda path: onnxbake.Bundle(path, threads=1))
        """Opens a bundle once. Call it, and use its result, only within `standing_in`."""

        self.version, self._architecture = self.ask("describe")

    @contextlib.contextmanager
    def standing_in(self):
        """In this block, sessions open on this machine, and the wrapper seems to run there."""
        session = functools.partial(_Session, self, self._keys)
        replaced = {"InferenceSession": session, "SessionOptions": _Options}
        with (
            mock.patch.multiple(onnxruntime, __version__=self.version, **replaced),
            mock.patch.object(platform, "machine", lambda: self._architecture),
        ):
            yield

    def ask(self, function, *arguments):
        """Returns the result of a function of worker.py."""
        if self._worker is None:
            command = [FOLDER / "bin" / "python", Path(__file__).with_name("worker.py")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._worker = subprocess.Popen(command, env=self._environment, **pipes)
        pickle.dump((function, arguments), self._worker.stdin)
        self._worker.stdin.flush()
        try:
            answer = pickle.load(self._worker.stdout)
        except EOFError:
            raise CrashError(f"the emulated process ended with status {self.stop()}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def stop(self):
        """Ends the emulated process, if there is one, and returns its exit status."""
        worker, self._worker = self._worker, None
        self.bundle.cache_clear()
        if worker is None:
            return None
        worker.communicate()
        return worker.returncode


class _Options:
    """Records what is done to a `SessionOptions`, which cannot be pickled."""

    def __init__(self):
        vars(self).update(settings={}, calls=[])

    def __setattr__(self, name, value):
        self.settings[name] = value if isinstance(value, str) else int(value)

    def __getattr__(self, name):
        return lambda *arguments: self.calls.append((name, arguments))


class _Session:
    """The part of `InferenceSession` that the wrapper and the tests use."""

    def __init__(self, machine, keys, model, options, providers=None):
        self._machine, self._key = machine, next(keys)
        loaded = machine.ask("load", self._key, model, options.settings, options.calls)
        self._inputs, self._outputs, self._metadata = loaded

    def get_inputs(self):
        return self._inputs

    def get_outputs(self):
        return self._outputs

    def get_modelmeta(self):
        return SimpleNamespace(custom_metadata_map=self._metadata)

    def run(self, names, feeds, options=None):
        return self._machine.ask("run", self._key, names, feeds)
