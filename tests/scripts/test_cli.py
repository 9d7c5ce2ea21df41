"""`onnxbake build`, `inspect` and `verify`."""

import subprocess
import sys

import pytest
from safetensors.numpy import load_file, save_file

import onnxbake
from onnxbake.builders.tasks.registry import TASKS
from tests.support import ROOT

SCRIPT = ROOT / "scripts" / "build_bundle.py"


def test_build_bundle_reports_progress_and_bakes_the_settings(folder, tmp_path):
    output = tmp_path / "my bundle.onnx"
    settings = [
        "do_sample=true",
        "top-p=.5",
        "suppress_tokens=3,7",
        "stop=1",
        "early_stopping=True",
    ]
    flags = [part for setting in settings for part in ("--set", setting)]
    command = [sys.executable, SCRIPT, folder, "-o", output, "--prefix", "go: ", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    stages = [line.split()[0] for line in done.stderr.splitlines()]
    assert stages == ["Reading", "Compiling", "Building", "Writing", "Running"]
    assert f"into {output}: {output.stat().st_size / 1e6:.1f} MB" in done.stdout

    metadata = onnxbake.Bundle(output).metadata
    expected = {"do_sample": 1, "top_p": 0.5, "suppress_tokens": [3, 7], "stop": ["1"]}
    assert (expected | {"early_stopping": True}).items() <= metadata["defaults"].items()
    assert metadata["prefix"] == "go: "


@pytest.mark.parametrize(
    ("flags", "is_slow"), [("int4", True), ("int4 --portable", False), ("int8", False)]
)
def test_build_says_which_bundle_is_slow_in_a_browser(
    command, shelf, folder, monkeypatch, flags, is_slow
):
    baked = shelf.path()
    monkeypatch.setattr("onnxbake.builders.bake.bake", lambda *_, **__: baked)
    code, output, _ = command("build", folder, "-o", "unused.onnx", "--precision", *flags.split())
    assert (code, "slowly in a browser" in output) == (0, is_slow)


def test_an_unknown_model_is_one_line(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code, output, errors = cli("build", "nobody/no-such-model", "-o", tmp_path / "b.onnx")
    assert (code, output, list(tmp_path.iterdir())) == (1, "", [])
    _, error = errors.splitlines()
    assert error.startswith("onnxbake: error: nobody/no-such-model is no folder, and the Hugging")


@pytest.mark.parametrize("io", ["both", "bytes"])
def test_inspect_prints_a_call_that_works(cli, shelf, io):
    options = {} if io == "both" else {"io": io, "expose": "max_length,num_beams,top_p"}
    code, report, _ = cli("inspect", shelf.path(**options))
    assert code == 0
    for expected in ("num_beams", "Must be from 1 to 64", "output_ids", "BeamSearch", "run_bytes"):
        assert expected in report
    call = report.split("A call to paste:\n")[1]
    text = TASKS["generate"].example["text"]
    printed = subprocess.check_output([sys.executable, "-c", call], text=True)
    assert printed == shelf.bundle(**options).generate(text) + "\n"


def test_inspect_prints_the_call_in_another_language(cli, shelf):
    code, call, _ = cli("inspect", shelf.path(), "--call", "--language", "java")
    assert code == 0 and "public class Call" in call  # runtime/java compiles and runs it.


def test_verify_passes_and_then_reports_each_difference(cli, shelf, folder):
    path = shelf.path(preset="short", expose="all")
    assert cli("verify", path)[:2] == (
        0,
        "18 of 18 results equal transformers (defaults, greedy, 4 beams).\n",
    )
    weights = load_file(folder / "model.safetensors")
    weights["decoder.final_layer_norm.weight"] *= -1
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    code, report, _ = cli("verify", path, "my own text", "--model", folder)
    assert code == 1 and "0 of 3 results" in report
    assert report.count("DIFFERENT") == report.count("'my own text'") == 3
