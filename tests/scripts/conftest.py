"""Runs the commands in this process, which is much faster than the fixture `cli`."""

import functools
import os
from contextlib import contextmanager

import pytest

from onnxbake.scripts import cli
from onnxbake.session import open_session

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
