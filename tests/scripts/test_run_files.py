"""`onnxbake run` and `verify` on tables and JSON, as spreadsheets and Windows save them."""

import csv
import json
import os
import random
import sys
from types import SimpleNamespace

import pytest

import onnxbake
from tests.scripts.conftest import piped, standard_input
from tests.scripts.formats import cells, records, table
from tests.support.checkpoints.tiny import bake_untried
from tests.support.checkpoints.tiny_readers import make_reader

TICKETS = [
    ["id", "customer", "body"],
    ["1", "A-17", "The parcel came late.\nThe box was open; two cups broke."],
    ["2", "=B2", "Café order 🎉 never arrived"],
    ["007", "", 'She wrote "thanks", then asked for a refund.'],
]
BODIES = [row[2] for row in TICKETS[1:]]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    root = tmp_path_factory.mktemp("reader")
    make_reader(folder := root / "bert", "bert")
    bake_untried(folder, path := root / "bert.onnx")
    return SimpleNamespace(folder=folder, path=path, bundle=onnxbake.Bundle(path, threads=1))


def test_a_table_comes_back_with_the_results_of_the_model(command, shelf, saved, tmp_path):
    flags = ["--field", "body", "--max-length", 9, "-o", "out.csv", "--raw-cells"]
    assert command("run", shelf.path(), "-i", saved(table(TICKETS)), *flags)[:2] == (0, "")
    outputs = ["output", *shelf.bundle().generate(BODIES, max_length=9)]
    expected = [[*row, output] for row, output in zip(TICKETS, outputs, strict=True)]
    assert (tmp_path / "out.csv").read_bytes().decode() == table(expected)


@pytest.mark.parametrize(
    ("name", "separator", "line_end", "encoding", "mark"),
    [
        ("in.csv", ",", "\n", "utf-8", ""),
        ("in.CSV", ";", "\r\n", "utf-8-sig", "\ufeff"),
        ("in.csv", "|", "\r", "utf-8", ""),
        ("in.csv", "\t", "\r\n", "utf-16", "\ufeff"),
        ("in.Tsv", "\t", "\n", "utf-8", ""),
    ],
)
def test_separators_line_ends_and_encodings(echo, saved, name, separator, line_end, encoding, mark):
    lines = [table([row], delimiter=separator).removesuffix("\r\n") for row in TICKETS]
    lines = [line.replace("\n", line_end) for line in lines]
    path = saved(line_end.join(lines), name, encoding)
    added = [table([[cell]], delimiter=separator)[:-2] for cell in ["output", *BODIES]]
    expected = "".join(f"{a}{separator}{b}{line_end}" for a, b in zip(lines, added, strict=True))
    assert echo("-i", path, "--field", "body") == (0, mark + expected, "")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("ID, TEXT \n1, a\n", "ID, TEXT ,output\n1, a,a\n"),
        ('id, text\n1, "a, b"\n', 'id, text,output\n1, "a, b","a, b"\n'),
        ("id,text\n1, a \n", "id,text,output\n1, a , a \n"),
        ('"id","text"\n"007","a"\n', '"id","text",output\n"007","a",a\n'),
        ("Text,text\na,b\n", "Text,text,output\na,b,b\n"),
        ("May, June\n\nid;text\n1;a,b\n", "May, June\n\nid;text;output\n1;a,b;a,b\n"),
        ('"Q3" notes,\nid,text\n1,a\n', '"Q3" notes,\nid,text,output\n1,a,a\n'),
        ("id;text\n1;a, text, b\n", "id;text;output\n1;a, text, b;a, text, b\n"),
        (",text\n0,text\n1,a\n", ",text,output\n0,text,text\n1,a,a\n"),
        ("By,Ann\n,\nid,text\n1,a\n", "By,Ann\n,\nid,text,output\n1,a,a\n"),
        ("Notes\n\ntext\na\n", "Notes\n\ntext,output\na,a\n"),
        ("sep=:\nid:text\n1:a\n", "sep=:\nid:text:output\n1:a:a\n"),
        ("\nid,text\n\n1,a\n  \n,\n", "\nid,text,output\n\n1,a,a\n  \n,,\n"),
        ("id,text\r\r\n1,a\r\r\n", "id,text,output\r\r\n1,a,a\r\r\n"),
        ("id,text,\n1,a,\n", "id,text,,output\n1,a,,a\n"),
        ("id,text\n1,a,\n2,b,\n", "id,text,,output\n1,a,,a\n2,b,,b\n"),
        ("id,text\n1,a\nid,text\n2,text\n", "id,text,output\n1,a,a\nid,text,output\n2,text,text\n"),
        ("text\nwell, yes\ntext\n", "text;output\nwell, yes;well, yes\ntext;text\n"),
        ('text\n"a, b"\nc; d\n', 'text,output\n"a, b","a, b"\nc; d,c; d\n'),
        ('id\ttext\n1\t"a" b\n', 'id\ttext\toutput\n1\t"""a"" b"\t"""a"" b"\n'),
        ("id,text", "id,text,output\n"),
    ],
)
def test_layouts_that_give_the_clean_result(echo, saved, given, expected):
    assert echo("-i", saved(given)) == (0, expected, "")


@pytest.mark.parametrize(
    ("given", "expected", "warning"),
    [
        ("id,text\n1,\n2, \n3,a\n", "id,text,output\n1,,\n2, ,\n3,a,a\n", ":2: this row has no"),
        (
            'id\ttext\n1\t"a\n2\tb"\n',
            'id\ttext\toutput\n1\t"""a"\t"""a"\n2\t"b"""\t"b"""\n',
            ":2: quotation marks are taken as plain text",
        ),
        ("text,note\na\n", "text,note,output\na,,a\n", "has 2 cells, and this row has 1"),
        ("text,Output\na,b\n", "text,Output,output_2\na,b,a\n", "results are in 'output_2'"),
        ("A,,B\nx,y,text\n1,2,a\n", "A,,B\nx,y,text,output\n1,2,a,a\n", ":2 is taken as the head"),
    ],
)
def test_layouts_that_get_one_warning(echo, saved, given, expected, warning):
    code, output, errors = echo("-i", saved(given))
    assert (code, output, errors.count("\n")) == (0, expected, 1) and warning in errors


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("in.csv", "Tickets\nid;body\n1;a, b\n", "no column 'text': name one of 'id', 'body' with"),
        ("in.csv", "id,kind,body\n1,text,a\n", "or else name one of 'id', 'kind', 'body' with"),
        ("in.csv", ",kind,body\n0,text,a\n", "give --header-line 2 if it is the header"),
        ("in.csv", "Text,All\n\nid,text\n1,a\n", "the header could be line 1 or line 3"),
        ("in.csv", "Text\nid;text\n1;a\n", "the header could be line 1 or line 2"),
        ("in.csv", "All, text, May\nid;text\n1;a, b, c\n2;d\n", "could be line 1 or line 2"),
        ("in.csv", "id;body\n1;a, text, b\n2;c\n", "name one of 'id', 'body' with --field"),
        ("in.csv", "one\ntwo\n", "if it has no header, give --format lines"),
        ("in.csv", "text,text\na,b\n", "has 'text' in columns 1 and 2"),
        ("in.csv", 'id,text\n1,a\n2,"b\n3,c\n', "in.csv:3: a cell starts with a quotation mark"),
        ("in.csv", 'id,text\n1,"a\n2,"b"\n', "in.csv:2: a cell starts with a quotation mark"),
        ("in.csv", "id,text\n1,a\n2,café\n", "in.csv:3: this is not utf-8"),
        ("in.csv", "", "in.csv has no header"),
        ("in.xlsx", "PK", "save its sheet as CSV"),
        ("in.json", '[\n"café"]', "in.json:2: this is not utf-8"),
        ("in.json", '[{"text": "a"},\n]', "comma"),
        ("in.json", '[{"text": "a"}', "in.json:1: this is not JSON (it ends too soon)"),
        ("in.json", "// notes\n[]", "at '// notes'"),
        ("in.json", '[{"id": 1, "body": "a"}]', "name one of 'id', 'body' with --field"),
        ("in.json", '{"data": [{"text": "a"}]}', "its records seem to be inside 'data'"),
        ("in.json", '[{"text": "a", "text": "b"}]', "has the field 'text' twice"),
        pytest.param("in.json", "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_fault_of_the_file_is_named_before_any_work(echo, saved, tmp_path, name, given, message):
    code, output, errors = echo("-i", saved(given, name, "cp1252"), "-o", "out")
    assert (code, output, errors.count("\n")) == (1, "", 1) and message in errors
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_flags_settle_what_the_file_leaves_open(echo, saved):
    path = saved("Text~All\n\nid~text\n1~café\n", "in.txt", "cp1252")
    flags = ["--format", "CSV", "--separator", "~", "--header-line", 3, "--encoding", "cp1252"]
    expected = "\ufeffText~All\n\nid~text~said\n1~café~café\n"
    assert echo("-i", path, *flags, "--output-field", "said") == (0, expected, "")
    marked = saved("text\na\n", encoding="utf-8-sig")
    assert echo("-i", marked, "--encoding", "utf-8")[1] == "\ufefftext,output\na,a\n"
    assert "this is not utf-16" in echo("-i", saved("text\na\n"), "--encoding", "utf-16")[2]


def test_a_row_that_fails_keeps_its_cells_and_gets_no_result(echo, saved):
    code, output, errors = echo("-i", saved('text,note\n"a\nb",\nFAIL,x\nwell, yes,\nc,\n'))
    expected = 'text,note,,output\n"a\nb",,,"a\nb"\nFAIL,x,,\nwell, yes,,\nc,,,c\n'
    assert (code, output) == (1, expected)
    failed, too_wide = errors.splitlines()
    assert "in.csv:4: the model failed" in failed
    assert "in.csv:5: the header has 2 cells, and this row has 3" in too_wide


def test_random_tables_keep_every_cell(echo, saved):
    generator = random.Random(12)
    pieces = [*',;\t|"\n\r \\\0é', "\r\n", "\u2028", "word", "text", "007"]

    def cell():
        return "".join(generator.choices(pieces, k=generator.randrange(5)))

    for _ in range(60):
        dialect = {"delimiter": generator.choice(",;\t|")}
        header = generator.sample(["id", "a, b", "c;d", ""], generator.randint(1, 4))
        header.insert(column := generator.randint(0, len(header)), "text")
        rows = [[cell() for _ in header] for _ in range(generator.randint(1, 6))]
        for row in rows:
            row[column] = f"{cell()}x{cell()}"
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        code, output, _ = echo("-i", saved(table([header, *rows], quoting=quoting, **dialect)))
        texts = [row[column].replace("\r\n", "\n").replace("\r", "\n") for row in rows]
        expected = [[*row, text] for row, text in zip(rows, texts, strict=True)]
        assert (code, cells(output, **dialect)) == (0, [[*header, "output"], *expected])


def test_a_cell_past_the_default_limit_of_csv(echo, saved):
    row = f"{'x' * 200_000},a"
    assert echo("-i", saved(f"log,text\n{row}\n")) == (0, f"log,text,output\n{row},a\n", "")


def test_a_table_from_a_pipe(echo):
    with piped("id;text\n1;é\n".encode("utf-16")):
        assert echo("--format", "csv") == (0, "\ufeffid;text;output\n1;é;é\n", "")


def test_several_files_and_several_results(echo, saved):
    first, second = saved("id,text\n1,a\n"), saved("Title\r\nID;Text\r\n2;b,c\r\n", "b.csv")
    expected = 'id,text,output\n1,a,a\n1,a,a2\n2,"b,c","b,c"\r\n2,"b,c","b,c2"\r\n'
    assert echo("-i", first, "-i", second, "--num-return-sequences", 2) == (0, expected, "")
    other = saved("text,id\nd,3\n", "c.csv")
    code, output, errors = echo("-i", first, "-i", other)
    assert (code, output) == (1, "") and "c.csv has other columns than in.csv" in errors
    mixed = records(echo("e", "-i", other, "-i", saved('["f"]', "in.json"))[1])
    assert mixed == [
        {"text": "e", "output": "e"},
        {"text": "d", "id": "3", "output": "d"},
        {"text": "f", "output": "f"},
    ]


def test_a_table_as_json_lines_loses_no_cell(echo, saved):
    path = saved("Title\n\nn,text,n,,\n007,a,2,x,\n\n1,,,,\n")
    first, second = records(echo("-i", path, "--json")[1])
    given = {"n": "007", "text": "a", "n_3": "2", "column_4": "x", "output": "a"}
    assert dict([*first.items()][:5]) == given and "output_ids" in first
    assert second == {"n": "1", "text": "", "n_3": "", "output": None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_json_array_comes_back_as_one(echo, saved, encoding):
    given = [{"id": 1, "Text": "é\nb", "output": "gold", "error": None}, "c", {"Text": "FAIL"}]
    text = json.dumps(given, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    code, output, errors = echo("-i", saved(text, "in.JSON", encoding))
    assert code == 1 and "the results are in 'output_2'" in errors
    assert json.loads(output) == [
        given[0] | {"output_2": "é\nb"},
        {"text": "c", "output_2": "c"},
        given[2] | {"error_2": "in.JSON, record 3: the model failed"},
    ]


def test_other_shapes_of_a_json_file(echo, saved):
    line = '{"text": "a", "output": "a"}\n'
    assert echo("-i", saved('{\n "text": "a"\n}', "one.json")) == (0, line, "")
    assert echo("-i", saved('{"text": "a"}\n' * 2, "lines.json")) == (0, line * 2, "")
    assert echo("-i", saved("[]", "none.json")) == (0, "[]\n", "")


@pytest.mark.parametrize(("name", "wrap"), [("in.json", "[{}]"), ("in.jsonl", "{}")])
def test_json_numbers_are_not_altered(echo, saved, name, wrap):
    members = f'"n": [19.90, 1E400, -0, 0.1234567890123456789012, {"9" * 5000}], "text": "a"'
    code, output, _ = echo("-i", saved(wrap.format(f"{{{members}}}"), name))
    assert code == 0 and f'{{{members}, "output": "a"}}' in output


def test_a_json_field_that_is_ambiguous_fails_its_row(echo, saved):
    path = saved('{"Text": "a", "TEXT": "b"}\n{"text": "a", "text": "b"}\n', "in.jsonl")
    first, second = (record["error"] for record in records(echo("-i", path)[1]))
    assert "could mean any of 'Text', 'TEXT'" in first and "'text' twice" in second


def test_each_text_of_a_file_gets_one_line(echo, saved):
    texts = ["a\nb", "a\\nb", "c\u2028d\x0ce\x85f"]
    files = [f"-i{saved(text, f'{number}.txt')}" for number, text in enumerate(texts)]
    lines = echo(*files, "g\rh", "--format", "whole")[1].splitlines()
    assert lines == [r"g\rh", r"a\nb", r"a\\nb", r"c\u2028d\u000ce\u0085f"]
    assert [json.loads(f'"{line}"') for line in lines[1:]] == texts
    assert echo("-i", saved("a\\b\u2028c\n", "in.txt"))[1] == "a\\\\b\\u2028c\n"


def test_arguments_and_one_whole_file_are_not_escaped(echo, saved):
    assert echo("a\nb\\")[1] == "a\nb\\\n"
    assert echo("-i", saved("a\nb\\", "in.txt"), "--format", "whole")[1] == "a\nb\\\n"


def test_a_failed_line_leaves_as_many_lines_as_the_others_have(echo, saved):
    found = echo("-i", saved("FAIL\na\n", "in.txt"), "--num-return-sequences", 2)
    assert found[:2] == (1, "\n\na\na2\n")


@pytest.mark.parametrize(
    ("given", "flags", "warning"),
    [
        ("id,text\n", ["--field", "text"], "--field has no effect"),
        ("id\ttext\n", [], "add --format tsv"),
        ('[\n"a"]', [], "add --format json\n"),
        ("a\n", ["-o", "out.json"], "out.json is written as lines"),
    ],
)
def test_a_format_that_is_likely_not_meant_gets_a_warning(echo, saved, given, flags, warning):
    code, _, errors = echo("-i", saved(given, "in.txt"), *flags)
    assert code == 0 and warning in errors


def test_no_input_is_overwritten(echo, saved, tmp_path, monkeypatch):
    path = tmp_path / saved("a\n", "in.txt")
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    for output in (path, "soft", "hard"):
        assert "is also an input (in.txt)" in echo("-i", "in.txt", "-o", output)[2]
    assert "is also an input (soft)" in echo("-i", saved("b", "b"), "-i", "soft", "-o", path)[2]
    assert "is also given as a text" in echo("in.txt", "-o", "in.txt")[2]
    with standard_input(os.open(path, os.O_RDONLY)):
        assert "is also an input (standard input)" in echo("-o", path)[2]
    with path.open("a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", appended)
        assert "standard output is also an input" in echo("-i", path)[2]
    assert path.read_text() == "a\n"


def test_questions_in_a_table(command, reader, saved, tmp_path):
    page, shared = "Ann lives in Rome.\nBob does not.", "The cups broke."
    rows = [["Question", "Page", "answer"], ["Who?", page, "gold"], ["What?", "", ""]]
    run = ["run", reader.path, "-i", saved(table(rows).replace(".\n", ".\r\n"))]
    answers = [it.answer for it in reader.bundle.answer(["Who?", "What?"], [page, shared])]
    assert "no column 'context': name one of 'Question', 'Page'" in command(*run)[2]
    run += ["--context-field", "page"]
    code, output, errors = command(*run)
    assert code == 1 and "in.csv:4: its context is empty" in errors
    assert [row[2:] for row in cells(output)] == [
        ["answer", "answer_2"],
        ["gold", answers[0]],
        ["", ""],
    ]
    run += ["--context-file", saved(shared, "shared.txt")]
    assert [row[3] for row in cells(command(*run)[1])[1:]] == answers
    assert "is also an input (shared.txt)" in command(*run, "-o", "shared.txt")[2]
    assert (tmp_path / "shared.txt").read_text() == shared


def test_verify_reads_the_same_files(command, reader, saved):
    given = saved("Title\n\nQuestion;Context\nWho?;Ann is here.\n;\n")
    array = saved('[{"question": "What?", "context": "A cup."}]', "in.json")
    flags = ["-i", given, "-i", array, "--model", reader.folder]
    code, output, _ = command("verify", reader.path, *flags)
    assert code == 0 and "4 of 4 results equal transformers" in output
