import functools
import json
import shutil
import subprocess
import sys

import pytest
import torch
from oracle import Oracle
from tiny import make_checkpoint

import onnxbake

torch.set_num_threads(1)  # The tests run in several processes.


class Shelf:
    """Tiny checkpoints and their bundles, each made once."""

    def __init__(self, folders):
        self._folders = folders
        self.checkpoint = functools.cache(self._checkpoint)
        self.oracle = functools.cache(lambda variant="t5": Oracle(self.checkpoint(variant)))
        self._baked = functools.cache(self._bake)
        self._opened = functools.cache(lambda path: onnxbake.Bundle(path, threads=1))

    def path(self, variant="t5", **options):
        return self._baked(variant, json.dumps(options, sort_keys=True))

    def bundle(self, variant="t5", **options):
        return self._opened(self.path(variant, **options))

    def _checkpoint(self, variant):
        folder = self._folders.mktemp("tiny") / "my modèl"
        make_checkpoint(folder, variant)
        return folder

    def _bake(self, variant, options):
        path = self._folders.mktemp("bundle") / "tiny.onnx"
        return onnxbake.bake(self.checkpoint(variant), path, **json.loads(options))


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    return Shelf(tmp_path_factory)


@pytest.fixture
def bundle(shelf):
    return shelf.bundle()


@pytest.fixture
def oracle(shelf):
    return shelf.oracle()


@pytest.fixture
def folder(shelf, tmp_path):
    """A tiny checkpoint that a test may change."""
    return shutil.copytree(shelf.checkpoint("t5"), tmp_path / "checkpoint")


@pytest.fixture
def cli():
    def run(*arguments, stdin=b""):
        command = [sys.executable, "-m", "onnxbake.scripts.cli", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=300, check=False)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run
