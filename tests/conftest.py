import functools
import gc
import hashlib
import json
import os
import shutil
import subprocess
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before any import of it, and for child processes too.

import pytest
import torch
from filelock import FileLock

import onnxbake
from tests.support.checkpoints.tiny import bake_untried, make_checkpoint
from tests.support.checkpoints.tiny_encoders import bake_options, make_encoder
from tests.support.checkpoints.tiny_readers import make_reader
from tests.support.checkpoints.tiny_whisper import make_whisper
from tests.support.checkpoints.tool_models import make_tool_model
from tests.support.oracle import Oracle

torch.set_num_threads(1)  # The tests run in several processes.
os.environ["OMP_NUM_THREADS"] = "1"
gc.set_threshold(1_000_000)  # A bake makes millions of objects, and little garbage.

# The DeBERTa of transformers 4 is decorated with a compiler that the newest torch no longer has.
vars(torch.jit).setdefault("script", lambda function: function)


class Shelf:
    """Tiny checkpoints and their bundles, each made once for all the processes of a run."""

    def __init__(self, root):
        self._root = root
        self.oracle = functools.cache(lambda variant="t5": Oracle(self.checkpoint(variant)))
        self._opened = functools.cache(lambda path: onnxbake.Bundle(path, threads=1))

    def checkpoint(self, variant):
        return self._once(variant, "my modèl", lambda folder: make_checkpoint(folder, variant))

    def reader(self, family):
        """A checkpoint that answers questions."""
        return self._once(f"reader-{family}", "reader", lambda folder: make_reader(folder, family))

    def encoder(self, family, task):
        """A checkpoint for one of the tasks that read a text with an encoder."""
        make = functools.partial(make_encoder, family=family, task=task)
        return self._once(f"encoder-{family}-{task}", "encoder", make)

    def whisper(self, variant="whisper"):
        """A checkpoint that hears speech."""
        return self._once(variant, variant, lambda folder: make_whisper(folder, variant))

    def whisper_path(self, variant="whisper", **options):
        key = hashlib.sha256(json.dumps([variant, options], sort_keys=True).encode())
        return self._baked(key.hexdigest(), self.whisper(variant), **options)

    def whisper_bundle(self, variant="whisper", **options):
        return self._opened(self.whisper_path(variant, **options))

    def tool_model(self, kind):
        """A checkpoint whose template has one kind of markup for reasoning and calls."""
        return self._once(f"tools-{kind}", "model", lambda folder: make_tool_model(folder, kind))

    def tool_path(self, kind, **options):
        options = {"features": "stream,tools"} | options
        key = hashlib.sha256(json.dumps([kind, options], sort_keys=True).encode())
        return self._baked(key.hexdigest(), self.tool_model(kind), **options)

    def tool_bundle(self, kind, **options):
        return self._opened(self.tool_path(kind, **options))

    def encoder_path(self, family, task, **options):
        options = bake_options(task) | options
        key = hashlib.sha256(json.dumps([family, task, options], sort_keys=True).encode())
        return self._baked(key.hexdigest(), self.encoder(family, task), **options)

    def encoder_bundle(self, family, task, **options):
        return self._opened(self.encoder_path(family, task, **options))

    def path(self, variant="t5", search="contrib", **options):
        options = options if options.get("portable") else {"search": search, **options}
        key = hashlib.sha256(json.dumps([variant, options], sort_keys=True).encode()).hexdigest()
        is_default = options == {"search": "contrib"}
        return self._baked(key, self.checkpoint(variant), checks_tokens=is_default, **options)

    def bundle(self, variant="t5", **options):
        return self._opened(self.path(variant, **options))

    def _baked(self, key, checkpoint, **options):
        def bake(path):
            bake_untried(checkpoint, path, **options)
            path.with_name(checkpoint.name).symlink_to(checkpoint)  # `verify` looks for it here.

        return self._once(key[:16], "tiny.onnx", bake)

    def _once(self, key, name, make):
        folder = self._root / key
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "done").exists():
                make(folder / name)
                (folder / "done").touch()
        return folder / name


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return Shelf((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "shelf")


@pytest.fixture(params=["contrib", "loop"])
def engine(request):
    """A test that uses this, `baked` or `bundle` runs once for each engine."""
    return request.param


@pytest.fixture
def baked(shelf, engine):
    return functools.partial(shelf.bundle, search=engine)


@pytest.fixture
def bundle(baked):
    return baked()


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
