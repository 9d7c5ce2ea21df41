"""The commands on bundles that were baked with tools, or that return their reasoning apart."""

import json

import pytest

import onnxbake
from onnxbake.grammar import tools


@pytest.fixture
def reasoner(shelf):
    return shelf.tool_path("open reasoning", features="reasoning")


@pytest.mark.slow
def test_verify_compares_a_prompt_with_tools(command, shelf, monkeypatch):
    verify = (
        "verify",
        shelf.tool_path("tags"),
        "a <tool_call> b",
        "--model",
        shelf.tool_model("tags"),
    )
    code, report, _ = command(*verify)
    assert code == 0 and "second turn, with tools)" in report and "was not compared" not in report

    as_json = tools.tools_as_json
    changed = lambda given: [it.replace("rains", "snows") for it in as_json(given)]  # noqa: E731
    monkeypatch.setattr("onnxbake.calling.tool_feeds.tools_as_json", changed)
    code, report, _ = command(*verify)
    assert code == 1 and report.count("DIFFERENT") == report.count("DIFFERENT (with tools)") == 1


def test_verify_knows_that_the_output_lacks_the_reasoning(command, shelf, reasoner):
    code, report, _ = command(
        "verify", reasoner, "Hi", "--model", shelf.tool_model("open reasoning")
    )
    assert code == 0, report


def test_run_prints_the_answer_and_keeps_the_reasoning_for_json(command, reasoner):
    run = "run", reasoner, "Hi", "--max-new-tokens", "5"
    code, printed, warning = command(*run)
    assert (code, printed) == (0, "\n") and "--max-new-tokens" in warning
    record = json.loads(command(*run, "--json")[1])
    assert record["reasoning"] and (record["output"], record["tool_calls"]) == ("", [])


def test_the_call_that_inspect_prints_runs(command, shelf, capsys):
    path = shelf.tool_path("list", speculation=False)
    code, report, _ = command("inspect", path)
    assert code == 0 and "tool_calls_utf8" in report and "tool_grammar" in report
    exec(command("inspect", path, "--call")[1], {})
    turns = [("user", "Hi"), ("assistant", "Hello!"), ("user", "What is tea?")]
    expected = onnxbake.Bundle(path).chat([{"role": r, "content": text} for r, text in turns])
    assert capsys.readouterr().out == f"{expected}\n"
