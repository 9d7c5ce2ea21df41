"""`onnxbake run` loses no field, no line's place and no earlier result."""

import json
import os
import resource
import signal
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from onnxbake.scripts.records.output import OutputFile
from tests.scripts.conftest import piped
from tests.scripts.formats import cells, records

OLD = "yesterday's results"


def lines_of(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def test_a_name_that_any_record_has_is_used_for_no_result(echo, saved):
    given = [{"text": "a"}, {"text": "FAIL"}, {"text": "b", "output": "gold", "error": "none"}]
    code, output, errors = echo("-i", saved(lines_of(given), "in.jsonl"))
    added = [{"output_2": "a"}, {"error_2": "in.jsonl:2: the model failed"}, {"output_2": "b"}]
    assert (code, records(output)) == (1, [a | b for a, b in zip(given, added, strict=True)])
    assert "the results are in 'output_2'" in errors


def test_the_results_of_a_pipe_move_when_a_record_has_their_name(echo):
    given = [{"text": "a"}, {"text": "b", "output": "gold"}, {"text": "c"}]
    with piped(lines_of(given).encode()):
        _, output, errors = echo("--format", "jsonl")
    added = [{"output": "a"}, {"output_2": "b"}, {"output_2": "c"}]
    assert records(output) == [a | b for a, b in zip(given, added, strict=True)]
    assert "standard input:2: there is a field 'output' already" in errors


@pytest.mark.parametrize("name", ["text", "score", "error"])
def test_the_chosen_name_replaces_nothing(echo, saved, name):
    (usual,) = records(echo("a", "--json")[1])
    found, failed = records(echo("a", "FAIL", "--json", "--output-field", name)[1])
    assert [*found.values()] == [*usual.values()] and found["text"] == "a"
    assert [*failed.values()] == ["FAIL", "argument 2: the model failed"]
    (element,) = json.loads(echo("-i", saved('["a"]', "in.json"), "--output-field", "text")[1])
    assert element == {"text": "a", "text_2": "a"}


def test_what_is_no_record_is_kept_too(echo, saved):
    lines = ['{"text": "a", "n": 1, "n": 2}', "{oops", "[1]"]
    found = records(echo("-i", saved("\n".join(lines), "in.jsonl"))[1])
    assert [record["input"] for record in found] == [*lines[:2], [1]]


def test_a_table_can_be_run_again(echo, saved):
    once = echo("-i", saved("id,text\n1,a\nid,text\n2,FAIL\n"))[1]
    header = "id,text,output,output_2\n"
    assert echo("-i", saved(once))[1] == f"{header}1,a,a,a\n{header}2,FAIL,,\n"


def test_one_row_that_is_far_too_wide_does_not_widen_all(echo, saved):
    wide = [f"word{number}" for number in range(1000)]
    header, bad, good = cells(echo("-i", saved(f"id,text\n{','.join(wide)}\n1,a\n"))[1])
    column = header.index("output")
    assert (len(good), good[column], bad.pop(column), bad) == (35, "a", "", wide)


@pytest.mark.parametrize("count", [1, 2])
def test_each_line_of_the_output_answers_that_line_of_the_input(echo, saved, count):
    def run(*flags):
        return echo(*flags, "--num-return-sequences", count)[1].splitlines()[::count]

    path = saved("\na\n \nFAIL\nb\n\n", "in.txt")
    assert run("-i", path) == ["", "a", "", "", "b", ""]
    found = [json.loads(line).get("output") for line in run("-i", path, "--json")]
    assert found == [None, "a", None, None, "b", None]
    found = run("-i", saved('\n"a"\n"FAIL"\n\n"b"', "in.jsonl"))
    assert [line and json.loads(line)["text"] for line in found] == ["", "a", "FAIL", "", "b"]
    files = [f"-i{saved(text, f'{number}.txt')}" for number, text in enumerate(["a", "", "b"])]
    assert run(*files, "--format", "whole") == ["a", "", "b"]


def test_the_hint_of_another_format_follows_blank_lines(echo):
    assert "add --format jsonl" in echo(stdin=b'\n{"text": "a"}')[2]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.txt", "FAIL\n\n"),
        ("in.txt", "\n \n"),
        ("in.csv", "id,text\n1,\n2,FAIL\n"),
        ("in.csv", "id,text\n1,\n"),
        ("in.json", '["FAIL"]'),
        ("in.jsonl", '{"body": "a"}'),
    ],
)
def test_a_run_with_no_result_keeps_the_old_file(echo, saved, name, content):
    code, _, errors = echo("-i", saved(content, name), "-o", saved(OLD, "out"))
    assert (code, Path("out").read_text("utf-8")) == (1, OLD) and "left as it was" in errors
    assert {path.name for path in Path().iterdir()} == {name, "out"}


def test_rows_of_errors_are_written_where_they_replace_nothing(echo):
    assert echo("FAIL", "--json", "-o", "out")[0] == 1
    assert "the model failed" in json.loads(Path("out").read_text("utf-8"))["error"]


def test_a_fault_of_the_bundle_stops_the_run_and_one_of_a_row_does_not(echo, saved):
    path = saved(json.dumps(["a", "HUGE", "b", "BREAK", *"cdef"]), "in.json")
    code, _, errors = echo("-i", path, "-o", saved(OLD, "out"), "--batch-size", 1)
    (partial,) = Path().glob("out.*.partial")
    assert (code, Path("out").read_text("utf-8")) == (1, OLD)
    assert [it.get("output") for it in json.loads(partial.read_bytes())] == ["a", None, "b"]
    assert errors.count("written to") == 1 and partial.name in errors


@contextmanager
def room_for(size):
    """A write past this size fails half way, as it does on a full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize(
    ("name", "content", "read"),
    [
        ("in.txt", "café au lait\n" * 50, lambda text: text.split("\n")[:-1]),
        ("in.csv", "text\n" + '"café\nau lait"\n' * 50, cells),
        ("in.jsonl", '"café"\n' * 50, records),
        ("in.json", json.dumps(["café"] * 50), json.loads),
    ],
    ids=["lines", "csv", "jsonl", "json"],
)
def test_a_full_disk_leaves_whole_rows(echo, saved, name, content, read):
    whole = echo("-i", saved(content, name))[1]
    saved(OLD, "out")
    for size in range(200, 240, 3):
        with room_for(size):
            code, _, errors = echo("-i", name, "-o", "out")
        (partial,) = Path().glob("out.*.partial")
        text = partial.read_text("utf-8")
        assert text.endswith("\n") and read(text) == read(whole)[: len(read(text))] != []
        assert (code, Path("out").read_text("utf-8")) == (1, OLD) and "has room" in errors
        partial.unlink()


def test_a_full_disk_leaves_an_array_that_loads(command, shared_sessions, shelf):
    vector = shelf.encoder_bundle("bert", "embed").embed("a")
    run = "run", shelf.encoder_path("bert", "embed"), *"aaaa", "-o", "out.npy"
    size = 128 + 2 * vector.nbytes
    with room_for(size + 5):
        assert command(*run)[0] == 1
    (partial,) = Path().iterdir()
    np.testing.assert_allclose(np.load(partial), [vector, vector], atol=1e-6)
    assert partial.stat().st_size == size


def test_a_signal_in_the_middle_of_a_row_takes_that_row_back(tmp_path):
    def interrupted():
        yield "," + "2" * 100_000
        os.kill(os.getpid(), signal.SIGINT)
        yield "2"

    with pytest.raises(KeyboardInterrupt), closing(OutputFile(tmp_path / "out")) as file:
        file.add(["[1"], ending="]")
        assert (tmp_path / "out").read_text() == "[1]"
        file.add(interrupted(), ending="]")
    assert (tmp_path / "out").read_text() == "[1]"
