"""`onnxbake grammar`, and the flags that hold an output to a form."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from onnxbake import Grammar
from tests.support.cases.streaming_bundles import path_of

pytestmark = pytest.mark.usefixtures("shared_sessions")

SCHEMA = {
    "type": "object",
    "properties": {"kind": {"enum": ["café", "bug"]}, "late": {"type": "boolean"}},
    "required": ["kind", "late"],
}
TREE = {"type": "array", "items": {"$ref": "#"}}
DATE = "[0-9]{4}-[01][0-9]"


@pytest.fixture
def run(command, shelf):
    """Returns the output for one text."""

    def call(*flags):
        arguments = path_of(shelf, "chat-int8"), "Hi", "--max-new-tokens", 60, *flags
        status, output, errors = command("run", *arguments)
        assert (status, errors) == (0, "")
        return output.removesuffix("\n")

    return call


@pytest.mark.parametrize(
    ("flags", "choices"),
    [
        (["--choices", "billing, a bug"], ["billing", "a bug"]),
        (["--choices", "billing", "--choices", "bug"], ["billing", "bug"]),
        (["--choices", '["one, two", "three, four"]'], ["one, two", "three, four"]),
    ],
)
def test_run_writes_each_choice_and_nothing_else(run, flags, choices):
    sampling = ["--temperature", 1e6, "--top-k", 0]
    assert {run(*flags, *sampling, "--seed", seed) for seed in range(16)} == set(choices)


def test_a_file_gives_the_same_output_as_its_source(command, run):
    Path("schema.json").write_text(json.dumps(SCHEMA))
    sources = ["--regex", DATE], ["--json-schema", "schema.json"]
    date, record = (run(*source) for source in sources)
    assert re.fullmatch(DATE, date)
    jsonschema.validate(json.loads(record), SCHEMA)
    for source, output in zip(sources, (date, record), strict=True):
        assert command("grammar", *source, "-o", "a.grammar")[0] == 0
        assert run("--grammar", "a.grammar") == run("--grammar", "a.grammar", "--stream") == output


CUT = ["--regex", "[0-9]{40}", "--max-new-tokens", 2]


@pytest.mark.parametrize("flags", [[], ["--stream"]], ids=["whole", "stream"])
def test_a_cut_answer_fails_its_row(command, shelf, flags):
    status, output, errors = command("run", path_of(shelf, "chat-int8"), "Hi", "So", *CUT, *flags)
    partials = re.findall("limit of 2 tokens.*--max-new-tokens.*answer is '([0-9]+)'", errors)
    assert (status, len(partials), errors.count("\n")) == (1, 2, 2)
    assert output.splitlines() == (partials if flags else ["", ""])


def test_a_cut_answer_never_stands_where_a_whole_one_would(command, shelf, saved):
    run = "run", path_of(shelf, "chat-int8"), *CUT, "-i"
    assert command(*run, saved("id,text\n1,Hi\n"))[:2] == (1, "id,text,output\n1,Hi,\n")
    for name in ("in.json", "in.jsonl"):
        status, output, _ = command(*run, saved('{"text": "Hi", "partial": 1}', name))
        record = json.loads(output)
        assert (status, [*record]) == (1, ["text", "partial", "error", "partial_2"])
        assert "limit of 2 tokens" in record["error"] and record["partial_2"].isdecimal()


def test_the_whole_answers_of_a_row_are_kept_beside_a_cut_one(command, shelf):
    flags = ["--choices", f"a,{'7' * 40}", "--max-new-tokens", 3, "--num-return-sequences", 16]
    sampling = ["--temperature", 1e6, "--top-k", 0, "--seed", 1]
    status, output, errors = command("run", path_of(shelf, "chat-int8"), "Hi", *flags, *sampling)
    lines = output.splitlines()
    assert (status, len(lines), set(lines)) == (1, 16, {"a", ""})
    assert errors.count("incomplete") == lines.count("")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_is_read_as_windows_saves_it(command, encoding):
    text = json.dumps(SCHEMA, ensure_ascii=False, indent=2)
    Path("schema.json").write_text(text, encoding, newline="\r\n")
    assert command("grammar", "--json-schema", "schema.json", "-o", "a.grammar")[0] == 0
    assert Grammar.read("a.grammar").matches('{"kind": "café", "late": true}')


def test_tools_compile_to_the_grammar_of_their_calls(command):
    Path("tools.json").write_text(json.dumps([{"name": "sort", "parameters": SCHEMA}]))
    assert command("grammar", "--tools", "tools.json", "-o", "a")[0] == 0
    call = '{"name": "sort", "arguments": {"kind": "café", "late": true}}'
    assert Grammar.read("a").matches(call)


def test_max_depth_limits_recursion(command):
    Path("tree.json").write_text(json.dumps(TREE))
    assert command("grammar", "--json-schema", "tree.json", "--max-depth", 2, "-o", "a")[0] == 0
    assert Grammar.read("a").matches("[[]]")
    assert not Grammar.read("a").matches("[[[[]]]]")


@pytest.mark.parametrize(
    ("schema", "flags", "message"),
    [
        (b'{"type": "array", "uniqueItems": true}', [], "uniqueItems"),
        (b'{"type": "string", "type": "null"}', [], "has the key 'type' twice"),
        (b'{"const": "caf\xe9"}', [], "save it as UTF-8"),
        (b'{"type": "null",}', [], "cannot be read as JSON"),
        (b"{}", ["-o", "schema.json"], "is the schema itself"),
        (b"{}", ["--json-schema", "nothing.json"], "cannot read nothing.json"),
    ],
)
def test_a_bad_schema_is_named_and_nothing_is_lost(command, schema, flags, message):
    Path("schema.json").write_bytes(schema)
    Path("old").write_text("kept")
    status, _, errors = command("grammar", "--json-schema", "schema.json", "-o", "old", *flags)
    assert status == 1 and message in errors
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {
        "schema.json": schema,
        "old": b"kept",
    }


@pytest.mark.parametrize(
    ("bundle", "flags", "message"),
    [
        ("stream-t5", ["--choices", "a,b"], "--with grammar"),
        ("chat-int8", ["--choices", "a,,b"], "have an empty one"),
        ("chat-int8", ["--choices", "[a, b]"], "put each in double quotes"),
        ("chat-int8", ["--choices", "[1, 2]"], "put each in double quotes"),
        ("chat-int8", ["--regex", "(?=a)"], "look"),
        ("chat-int8", ["--grammar", __file__], "make one with `onnxbake grammar`"),
    ],
)
def test_run_says_what_is_wrong(command, shelf, bundle, flags, message):
    status, output, errors = command("run", path_of(shelf, bundle), "Hi", *flags)
    assert (status, output) == (1, "") and message in errors


def test_set_bakes_a_default(command, folder):
    flags = ["--with", "grammar", "--set", f"regex={DATE}"]
    assert command("build", folder, "-o", "date.onnx", *flags)[0] == 0
    assert re.fullmatch(DATE + "\n", command("run", "date.onnx", "Hi")[1])
    assert command("run", "date.onnx", "Hi", "--choices", "no")[1] == "no\n"
