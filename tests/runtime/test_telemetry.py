"""Telemetry is off before ONNX Runtime starts. A stand-in takes its place, so nothing is sent."""

import os
import subprocess
import sys

import pytest

from onnxbake.scripts.cli import main

VARIABLE = "ORT_DISABLE_TELEMETRY"
STAND_IN = f"""
import os
print("started with", os.environ.get("{VARIABLE}"), flush=True)
InferenceSession = RunOptions = None
def disable_telemetry_events():
    print("disabled")
"""


def printed(folder, code, value=None):
    (folder / "onnxruntime.py").write_text(STAND_IN)
    others = {name: it for name, it in os.environ.items() if name != VARIABLE}
    # The child sets the variable itself, after any hook of the environment has run.
    setting = (
        f"environ.pop('{VARIABLE}', 0)" if value is None else f"environ['{VARIABLE}'] = {value!r}"
    )
    command = [sys.executable, "-c", f"from os import environ; {setting}\n{code}"]
    return subprocess.check_output(command, cwd=folder, env=others, text=True).splitlines()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, ["started with 1", "disabled"]),
        ("", ["started with 1", "disabled"]),
        ("0", ["started with 0"]),
    ],
)
def test_importing_the_package_turns_it_off_unless_it_is_asked_for(tmp_path, value, expected):
    assert printed(tmp_path, "import onnxbake", value) == expected


def test_a_runtime_that_has_started_already_is_told_too(tmp_path):
    assert printed(tmp_path, "import onnxruntime, onnxbake") == ["started with None", "disabled"]


def test_it_is_off_in_the_tests():
    assert os.environ[VARIABLE] == "1"


@pytest.mark.parametrize(
    ("language", "start"),
    [("python", "import onnxruntime"), ("js", 'import("onnxruntime-node")'), ("java", "java -cp")],
)
def test_a_call_to_paste_sets_the_variable_first(shelf, capsys, monkeypatch, language, start):
    monkeypatch.setattr("onnxbake.scripts.cli._prepare_process", lambda: None)
    assert main(["inspect", str(shelf.path()), "--call", "--language", language]) == 0
    call = capsys.readouterr().out
    assert call.index(VARIABLE) < call.index(start)
