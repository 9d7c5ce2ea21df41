"""`onnxbake run`."""

import codecs
import json
import re
import signal
import subprocess
import sys

import pytest

from tests.support.cases.streaming_bundles import path_of
from tests.support.inputs.texts import PROSE

LINES = [PROSE[2], "é 😀 明天", PROSE[13], "a\u2028b\x0cc", PROSE[0]]


@pytest.fixture
def bundle(shelf):
    return shelf.bundle()


@pytest.fixture
def run(command, shared_sessions, shelf):
    """The tiny model rarely ends an answer by itself, so the count of those cut is left out."""

    def call(*arguments, stdin=b""):
        found = command("run", shelf.path(), "--max-length", 9, *arguments, stdin=stdin)
        return *found[:2], re.sub(".* answers reached the length limit.*\n", "", found[2])

    return call


def printed(bundle, texts, **parameters):
    return "".join(f"{text}\n" for text in bundle.generate(texts, max_length=9, **parameters))


def test_arguments_and_flags(run, bundle):
    flags = ["--top-p", 0.9, "--seed", -4, "--suppress-tokens", "5,6", "--stop", "e", "--stop", "t"]
    expected = printed(bundle, LINES, top_p=0.9, seed=-4, suppress_tokens=[5, 6], stop=["e", "t"])
    assert run(LINES[0], *flags, *LINES[1:]) == (0, expected, "")


def test_order_is_kept_across_batches(run, bundle):
    texts = [text for text in PROSE if "\n" not in text]
    found = run("--batch-size", 3, stdin="\n".join(texts).encode())
    assert found == (0, printed(bundle, texts), "")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=repr)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_as_people_save_them(run, bundle, tmp_path, encoding, newline):
    text, records = tmp_path / "my texts.txt", tmp_path / "records.JSONL"
    text.write_bytes(newline.join([LINES[0], "", " ", *LINES[1:], ""]).encode(encoding))
    rows = [json.dumps({"id": 7, "text": line}, ensure_ascii=False) for line in LINES]
    records.write_bytes((newline * 2).join(rows).encode(encoding))
    code, output, errors = run("-i", text, "-i", records)
    lines = output.splitlines()
    assert [json.loads(lines.pop(1)) for _ in "12"] == [
        {"text": it, "output": None} for it in ("", " ")
    ]
    assert lines[6::2] == [""] * 4
    found = [json.loads(line) for line in lines if line]
    outputs = bundle.generate(LINES, max_length=9)
    expected = [{"text": a, "output": b} for a, b in zip(LINES, outputs, strict=True)]
    assert (code, found, errors) == (0, expected + [{"id": 7} | row for row in expected], "")


def test_a_bad_row_is_named_and_the_others_are_kept(run, bundle, tmp_path):
    path = tmp_path / "in.txt"
    path.write_bytes(b"one\n\ncaf\xe9\n" + b"l" * 20_000 + b"\ntwo\n")
    code, output, errors = run("-i", path)
    assert (code, output) == (1, printed(bundle, ["one"]) + "\n\n\n" + printed(bundle, ["two"]))
    first, second = errors.splitlines()
    assert f"{path}:3: this is not utf-8" in first and "--encoding" in first
    assert f"{path}:4: a text must have at most 16 KiB" in second
    assert run("--encoding", "cp1252", stdin=b"caf\xe9")[1] == printed(bundle, ["café"])


def test_bad_json_rows(run, bundle):
    rows = ['{"q": "one"}', "{oops", '{"q": 5, "id": 1}', "[1]", '{"q": "\\ud83d"}', '"two"']
    code, output, errors = run("--format", "jsonl", "--field", "q", stdin="\n".join(rows).encode())
    found = [json.loads(line) for line in output.splitlines()]
    assert code == 1 and len(errors.splitlines()) == 4
    assert [found[0]["output"], found[5]["output"]] == bundle.generate(["one", "two"], max_length=9)
    assert [row["error"].split(":")[1] for row in found[1:5]] == ["2", "3", "4", "5"]
    assert found[2]["id"] == 1


def test_a_whole_file_as_one_text_with_every_output(run, bundle, tmp_path):
    text, output = "\n\n".join(PROSE), tmp_path / "out.jsonl"
    data = codecs.BOM_UTF8 + text.encode()
    code, _, errors = run("--format", "whole", "--json", "-o", output, stdin=data)
    ((result,),) = bundle.run(text, max_length=9)
    assert json.loads(output.read_text())["output_ids"] == result.output_ids
    assert code == 0 and "the model read only 128 tokens" in errors
    assert {path.name for path in tmp_path.iterdir()} == {output.name, "stdin"}


def test_free_answers_at_the_limit_are_counted(command, shared_sessions, shelf):
    flags = ["--min-new-tokens", 3, "--max-new-tokens", 3]
    code, _, errors = command("run", shelf.path(), *flags, stdin=b"\na\nb\n")
    count = "2 of 2 answers reached the length limit, first at standard input:2"
    cure = "for longer ones, give a higher --max-new-tokens"
    assert (code, errors) == (0, f"onnxbake: warning: {count}: {cure}\n")


def test_no_higher_limit_is_advised_at_the_models_last_position(command, shelf):
    flags = ["--min-new-tokens", 2000, "--max-new-tokens", 2000]
    code, _, errors = command("run", path_of(shelf, "messages-only"), "a", *flags)
    assert code == 0 and "for longer ones, shorten the text" in errors


def test_equal_rows_are_sampled_independently_unless_a_seed_is_given(run):
    def samples(*flags):
        return run("--do-sample", 1, "--temperature", 50, "--json", *flags, stdin=b"a\n" * 8)[1]

    assert len(set(samples("--batch-size", 4).splitlines())) > 4
    assert samples() != samples() and samples("--seed", 1) == samples("--seed", 1)


@pytest.mark.parametrize("name", ["run", "chat"])
def test_the_checksum_is_checked_unless_it_is_skipped(command, shelf, tmp_path, name):
    content = bytearray(path_of(shelf, "messages-only").read_bytes())
    digit = content.index(b"crc32=") + len("crc32=")
    content[digit] = ord("1" if content[digit] == ord("0") else "0")
    (tmp_path / "copy.onnx").write_bytes(content)
    arguments = name, "copy.onnx", "--max-new-tokens", 2
    code, output, errors = command(*arguments, stdin=b"a")
    assert (code, output) == (1, "") and "damaged" in errors
    assert command(*arguments, "--no-checksum", stdin=b"a")[0] == 0


def test_an_output_file_keeps_its_link_and_its_mode(run, bundle, shelf, tmp_path):
    target, link = tmp_path / "target.txt", tmp_path / "link.txt"
    target.touch(0o600)
    link.symlink_to(target)
    assert run("a", "-o", link)[0] == 0
    assert run("-o", link)[0] == 1  # An empty input.
    assert "is the bundle" in run("a", "-o", shelf.path())[2]
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600
    assert target.read_text() == printed(bundle, ["a"])
    assert set(tmp_path.iterdir()) == {target, link, tmp_path / "stdin"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "b", "--num-beams", 0], "num_beams must be from 1 to 64"),
        (["-i", "missing.txt"], "cannot read missing.txt"),
        (["a", "-o", "missing/out.txt"], "cannot write missing/out.txt"),
    ],
)
def test_an_error_of_the_whole_run_is_one_line(run, arguments, message):
    code, output, errors = run(*arguments)
    assert (code, output, errors.count("\n")) == (1, "", 1) and message in errors


def test_results_come_before_the_input_ends_and_ctrl_c_stops_the_run(shelf, bundle):
    command = [sys.executable, "-m", "onnxbake.scripts.cli", "run", shelf.path(), "--max-length=9"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        for text in PROSE[:2]:
            print(text, file=process.stdin, flush=True)
            assert process.stdout.readline() == printed(bundle, [text])
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read() == "onnxbake: interrupted\n"
