"""Runs the commands in this process, which is much faster than the fixture `cli`."""

import dataclasses
import functools
import os
from contextlib import contextmanager

import pytest

import onnxbake
from onnxbake.opening.session import open_session
from onnxbake.scripts import cli
from onnxbake.scripts.commands import run as command_run

_open_once = functools.cache(lambda path: open_session(path, threads=1))


@contextmanager
def standard_input(descriptor):
    original = os.dup(0)
    os.dup2(descriptor, 0)
    try:
        yield
    finally:
        os.dup2(original, 0)
        os.close(original)
        os.close(descriptor)


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs a command in a folder of its own, and returns its status, output and errors."""
    monkeypatch.setattr(cli, "_prepare_process", lambda: None)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=None):
        if stdin is not None:
            (tmp_path / "stdin").write_bytes(stdin)
            with standard_input(os.open("stdin", os.O_RDONLY)):
                return run(*arguments)
        capsys.readouterr()  # The shelf prints progress bars when it makes a checkpoint.
        return cli.main(list(map(str, arguments))), *capsys.readouterr()

    return run


@pytest.fixture
def shared_sessions(monkeypatch):
    """Each bundle is opened once for all tests, so its file must not change."""
    monkeypatch.setattr(
        "onnxbake.bundle.open_session", lambda path, _: _open_once(os.path.realpath(path))
    )


class Echo:
    """A bundle whose output is its input, so a test sees what was read and picks what is written.

    With more than one result for a text, the later ones are numbered. The text FAIL is refused,
    HUGE runs out of memory, and from BREAK on, every call fails.
    """

    def __init__(self, bundle):
        self.metadata, self.parameters = bundle.metadata, bundle.parameters
        ((result,),) = bundle.run("a", max_length=2)
        self._result = dataclasses.replace(result, finish_reason="eos")
        self._is_broken = False

    def run(self, texts, cancellation, num_return_sequences=1):
        self._is_broken |= "BREAK" in texts
        if self._is_broken:
            raise onnxbake.BundleError("the bundle was written to")
        if "HUGE" in texts:
            raise onnxbake.BundleError("out of memory")
        if "FAIL" in texts:
            raise onnxbake.InputError("the model failed")
        marks = ["", *range(2, num_return_sequences + 1)]
        return [
            [dataclasses.replace(self._result, output=f"{text}{mark}") for mark in marks]
            for text in texts
        ]


@pytest.fixture
def echo(command, shelf, monkeypatch):
    """Runs `onnxbake run` on an `Echo`."""
    monkeypatch.setattr(command_run, "Bundle", lambda *_, **__: Echo(shelf.bundle()))
    return lambda *arguments, **more: command("run", shelf.path(), *arguments, **more)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="in.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return name

    return save


@contextmanager
def piped(data):
    """Makes standard input a pipe that holds `data`."""
    read_end, write_end = os.pipe()
    os.write(write_end, data)
    os.close(write_end)
    with standard_input(read_end):
        yield
