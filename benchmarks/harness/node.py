"""Runs a model in JavaScript, in a Node process of its own or in a Chromium that it starts."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[2] / "runtime" / "js"


def make(*targets: str) -> None:
    """Builds targets of the JavaScript wrapper's Makefile, which installs what they need."""
    subprocess.run(["make", "--silent", *targets], cwd=_PACKAGE, stdout=sys.stderr, check=True)


def start_node(*arguments: str) -> "subprocess.Popen[str]":
    """Starts Node where it finds the wrapper's packages, with pipes for its input and output."""
    pipe = subprocess.PIPE
    return subprocess.Popen(["node", *arguments], cwd=_PACKAGE, stdin=pipe, stdout=pipe, text=True)


class JavaScriptModel:
    """A model in `place`, which is "Node" or "Chromium". It loads in the background.

    `setup` and the workloads have the types of those names in runtime/js/benchmark/models.ts.
    """

    def __init__(self, place: str, folder: Path, **setup: object) -> None:
        setup["folder"] = str(folder.resolve())
        self.process = start_node("build/benchmark/host.js", place, json.dumps(setup))

    def wait_until_loaded(self) -> None:
        self._reply()

    def run(self, workload: dict[str, Any]) -> Any:
        """Returns the text or the vector that the last call gave for its first text."""
        print(json.dumps(workload), file=self.process.stdin, flush=True)
        return self._reply()

    def close(self) -> None:
        self.process.communicate()

    def _reply(self) -> Any:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return json.loads(line)
        raise RuntimeError(f"Node ended with status {self.process.wait()}: its error is above")
