"""The commands on bundles that embed, rerank, classify and find entities."""

import csv
import functools
import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from onnxbake.builders.tasks.entities.task import TokenClassification
from onnxbake.builders.tasks.registry import task_named
from onnxbake.builders.tasks.rerank.task import Rerank
from onnxbake.scripts.records.formulas import as_text
from tests.scripts.formats import cells, records
from tests.support.checkpoints.tiny_encoders import bake_options

EMBED, RERANK, CLASSIFY, ZERO_SHOT, ENTITIES = TASKS = [
    "embed",
    "rerank",
    "text-classification",
    "zero-shot-classification",
    "token-classification",
]
TEXTS = ["The parcel came late.", "Café 😀 明天", "Who won?"]
SLOW = pytest.mark.slow


@pytest.fixture
def command(command, shared_sessions, shelf):
    """Runs a command on a task's bundle."""

    def call(name, task, *arguments, **options):
        return command(name, shelf.encoder_path("bert", task, **options), *arguments)

    return call


@pytest.fixture
def run(command):
    return functools.partial(command, "run")


@pytest.fixture
def bundle(shelf):
    return functools.partial(shelf.encoder_bundle, "bert")


def saved(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def test_labels_of_the_call_are_added_to_a_table(run, bundle):
    labels, table = ["a", "the, the", "😀"], saved("in.csv", "\n".join(["text", *TEXTS]))
    expected = bundle(ZERO_SHOT).classify(TEXTS, labels=labels, multi_label=True)
    flags = "--labels", "a", "--labels", '["the, the", "😀"]', "--multi-label", "true"
    header, *rows = cells(run(ZERO_SHOT, "-i", table, *flags)[1])
    assert header[:3] == ["text", "label", "score"]
    assert [(row[1], float(row[2])) for row in rows] == [
        (it.label, pytest.approx(it.score)) for it in expected
    ]
    printed = records(run(ZERO_SHOT, *TEXTS, "--json", *flags)[1])
    assert [it["scores"] for it in printed] == [pytest.approx(it.scores) for it in expected]


def test_an_embedding_is_exact_in_every_format(run, bundle):
    expected = bundle(EMBED).embed(TEXTS, prompt="query")
    assert not np.allclose(expected, bundle(EMBED).embed(TEXTS))
    run = functools.partial(run, EMBED, "--prompt", "query")
    table = cells(run("-i", saved("in.csv", "\n".join(["text", *TEXTS])))[1])
    array = json.loads(run("-i", saved("in.json", json.dumps(TEXTS)))[1])
    assert run(*TEXTS, "-o", "out.NPY") == (0, "", "")
    assert table[0] == ["text", "embedding"] and np.load("out.NPY").dtype == np.float32
    for found in (
        records(run(*TEXTS)[1]),
        [record["embedding"] for record in records(run(*TEXTS, "--json")[1])],
        [json.loads(row[1]) for row in table[1:]],
        [record["embedding"] for record in array],
        np.load("out.NPY"),
    ):
        np.testing.assert_array_equal(np.array(found, np.float32), expected)


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("in.txt", b"one\n \ncaf\xe9\ntwo\n", 1),
        ("in.csv", b"id,text\n1,one\n2,\n\n,\n4,two\n", 0),
        ("in.jsonl", b'"one"\n\n{"text": null}\n{oops\n"two"\n', 1),
    ],
)
def test_an_array_has_nan_for_a_row_that_is_empty_or_fails(run, bundle, name, content, code):
    status, _, errors = run(EMBED, "-i", saved(name, content), "-o", "out.npy", "--batch-size", 2)
    one, two = bundle(EMBED).embed(["one", "two"])
    expected = [one, one * np.nan, one * np.nan, two]
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-6)
    assert status == code and f"NaN in the array (2 of 4, first at {name}:" in errors


def test_a_query_comes_from_a_flag_a_file_or_each_row(run, bundle):
    expected = bundle(RERANK).rerank("Why?", TEXTS)
    assert records(run(RERANK, *TEXTS, "--query", "Why?")[1]) == expected
    found = records(run(RERANK, *TEXTS, "--query-file", saved("q.txt", "Why?"), "--json")[1])
    assert found[0] == {"text": TEXTS[0], "score": expected[0], "truncated": False}

    table = saved("in.csv", "Text,Asked\none,Who?\ntwo,\n")
    code, _, errors = run(RERANK, "-i", table, "--query-field", "asked")
    assert code == 1 and "in.csv:3: its query is empty: fill it in, or give --query" in errors
    header, *rows = cells(run(RERANK, "-i", table, "--query-field", "asked", "--query", "Why?")[1])
    assert header == ["Text", "Asked", "score"]
    expected = bundle(RERANK).rerank(["Who?", "Why?"], ["one", "two"])
    assert [float(row[2]) for row in rows] == expected


def test_a_label_comes_with_its_score(run, bundle):
    found = bundle(CLASSIFY).classify(TEXTS[0])
    label, score = found.label, str(found.score)
    assert run(CLASSIFY, TEXTS[0]) == (0, f"{label}\t{score}\n", "")
    assert records(run(CLASSIFY, TEXTS[0], "--json")[1])[0]["scores"] == found.scores
    assert run(CLASSIFY, TEXTS[0], "-o", "out.csv")[0] == 0
    assert cells(Path("out.csv").read_text("utf-8")) == [[label, score]]

    table = saved("in.csv", f"text,label\n{TEXTS[0]},gold\n,none\n")
    assert cells(run(CLASSIFY, "-i", table)[1]) == [
        ["text", "label", "label_2", "score"],
        [TEXTS[0], "gold", label, score],
        ["", "none", "", ""],
    ]
    array = saved("in.json", json.dumps(TEXTS[:1]))
    named = json.loads(run(CLASSIFY, "-i", array, "--output-field", "guess")[1])
    assert named == [{"text": TEXTS[0], "guess": label, "guess_score": found.score}]


def test_a_text_pair_is_optional(run, bundle):
    def scores(*arguments):
        return [it["score"] for it in records(run(CLASSIFY, *arguments, "--json")[1])]

    paired, alone = (it.score for it in bundle(CLASSIFY).classify(["one"] * 2, ["two", ""]))
    assert paired != pytest.approx(alone)
    rows = '{"text": "one", "text_pair": "two"}\n"one"\n{"text": "one", "text_pair": null}'
    assert scores("-i", saved("in.jsonl", rows)) == pytest.approx([paired, alone, alone])
    assert scores("one", "--text-pair", "two") == pytest.approx([paired])
    table = saved("in.csv", "text,b\none,two\none,\n")
    assert scores("-i", table, "--text-pair-field", "b") == pytest.approx([paired, alone])
    assert "no column 'c'" in run(CLASSIFY, "-i", table, "--text-pair-field", "c")[2]


def test_entities_are_json_on_a_line_and_rows_in_a_table(run, bundle):
    text = '= "Ada" \\ won\u2028+ - the race @ home. The bus was late'
    (found,) = bundle(ENTITIES).entities([text])
    lines = run(ENTITIES, "-i", saved("in.txt", text))[1]
    assert records(lines) == [[vars(it) for it in found]] and len(found) > 1

    with Path("in.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["id", "text"], [1, text], [2, "\u200b"]])
    header, *rows, none = cells(run(ENTITIES, "-i", "in.csv")[1])
    assert header == ["id", "text", "entity", "label", "score", "start", "end"]
    assert none == ["2", "\u200b", *[""] * 5]
    assert [row[:2] + row[3:] for row in rows] == [
        ["1", text, *map(str, [it.label, it.score, it.start, it.end])] for it in found
    ]
    assert [row[2] for row in rows] == [as_text(it.text) for it in found]
    assert rows[0][2].startswith("'=")


def test_entities_in_a_table_take_room_in_proportion_to_the_text(run, monkeypatch):
    def words(_task, _bundle, texts, **_):
        entity = {"label": "PER", "score": 1.0, "start": 0, "end": 3}
        return [[{"entities": [entity | {"text": it} for it in text.split()]}] for text in texts]

    monkeypatch.setattr(TokenClassification, "call", words)
    text = "Ada " * 2000
    code, output, errors = run(ENTITIES, "-i", saved("in.csv", f"id,text,html\n7,{text},{text}"))
    _, first, *others = cells(output)
    entity = ["Ada", "PER", "1.0", "0", "3"]
    assert (code, first, others) == (0, ["7", text, text, *entity], [["7", "", "", *entity]] * 1999)
    assert errors.count("only in the row of its first entity") == 1


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["main", "all"])
def test_each_run_on_an_earlier_output_keeps_every_field(run, task, flags):
    names = ["label", "score", "scores", "error", "embedding", "entities", "truncated"]
    before = {"text": "one", "query": "Why?"} | dict.fromkeys(names, "mine")
    flags = [*flags, "--labels", "a,b"] if task == ZERO_SHOT else flags
    for _ in range(2):
        code, output, _ = run(task, "-i", saved("in.jsonl", json.dumps(before)), *flags)
        (after,) = records(output)
        assert code == 0 and before.items() < after.items()
        before = after


def test_a_negative_score_stays_a_number(run, monkeypatch):
    monkeypatch.setattr(Rerank, "outputs", lambda *_: {"score": -1.5})
    assert cells(run(RERANK, "-i", saved("in.csv", "text,query\na,b\n"))[1])[1][2] == "-1.5"


def test_a_truncated_text_gets_a_warning(run):
    code, _, errors = run(EMBED, "a", "a b c d e f", "--max-input-length", 4)
    assert code == 0 and errors.count("\n") == 1
    assert "argument 2: the model read only a part of it: split it" in errors


@pytest.mark.parametrize(
    ("task", "arguments", "message"),
    [
        (EMBED, "--prompt nope", "prompt must be the name of one of this bundle's prompts: query"),
        (EMBED, "--query q", "this bundle's task is embed: drop the query"),
        (EMBED, "-o out.npy --json", "holds only the embeddings: drop --json"),
        (EMBED, "--stream", "this bundle's task is embed, which cannot stream"),
        (RERANK, "", "a text needs a query: give --query or --query-file"),
        (RERANK, "--context c", "drop the context, or give it as --query"),
        (RERANK, "--query q --context c", "no task takes a query and a context"),
        (RERANK, "--query q --query-file f", "there is a --query and a --query-file"),
        (RERANK, "--query q --prompt query", "prompt is not a parameter of this bundle"),
        (CLASSIFY, "--text-pair-field b", "a text needs a text_pair: give --text-pair"),
        (CLASSIFY, "--labels a,b", "leave them out, or bake with --task zero-shot-classification"),
        (ZERO_SHOT, "", "labels must have at least one text"),
        (ZERO_SHOT, "--labels a,,b", "the labels 'a,,b' have an empty one"),
        (ZERO_SHOT, "--labels a,b --hypothesis-template c", "must have {} once"),
        (CLASSIFY, "-o out.npy", "holds embeddings, and this bundle's task is text-classification"),
    ],
)
def test_a_mistake_is_one_line(run, tmp_path, task, arguments, message):
    code, output, errors = run(task, "a", "b", *arguments.split())
    assert (code, output, errors.count("\n")) == (1, "", 1) and message in errors
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("io", [None, pytest.param("bytes", marks=SLOW)])
def test_inspect_prints_a_call_that_runs(command, bundle, capsys, task, io):
    code, report, _ = command("inspect", task, **({"io": io} if io else {}))
    assert code == 0 and f'"{task}"' in report
    exec(report.split("A call to paste:\n")[1], {})
    names, own = task_named(task).example, bundle(task)
    text = names["text"]
    expected = {
        EMBED: lambda: f"{own.embed(text).tolist()}\n",
        RERANK: lambda: f"{own.rerank(names['query'], text)}\n",
        CLASSIFY: lambda: f"{own.classify(text).label}\n",
        ZERO_SHOT: lambda: f"{own.classify(text, **task_named(task).required_lists).label}\n",
        ENTITIES: lambda: "".join(f"{it.label}\t{it.text}\n" for it in own.entities(text)),
    }
    assert capsys.readouterr().out == expected[task]() != ""


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_build_suggests_a_command_that_runs(cli, shelf, tmp_path, task):
    flags = [f"--{name}={value}" for name, value in bake_options(task).items()]
    printed = cli("build", shelf.encoder("bert", task), "-o", tmp_path / "my b.onnx", *flags)[1]
    code, output, errors = cli(*shlex.split(printed.split("`")[1])[1:])
    assert (code, output.count("\n"), errors) == (0, 1, "")


@pytest.mark.parametrize(
    ("task", "arguments", "expected"),
    [
        pytest.param(EMBED, [], "3 of 3 results equal sentence-transformers", marks=SLOW),
        pytest.param(RERANK, ["--query", "Why?"], "1 of 1 results equal sentence-", marks=SLOW),
        (CLASSIFY, ["--text-pair", "Why?"], "1 of 1 results equal transformers"),
        (ZERO_SHOT, [], "2 of 2 results equal transformers (single-label, multi-label)"),
        (ENTITIES, [], "rules for those.\n1 of 1 results equal transformers"),
    ],
)
def test_verify_on_a_text(command, task, arguments, expected):
    code, output, _ = command("verify", task, TEXTS[0], *arguments)
    assert code == 0 and expected in output


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", [{}, {"precision": "int8"}], ids=["fp32", "int8"])
def test_verify_tells_its_own_model_from_another(command, shelf, tmp_path, task, options):
    code, output, _ = command("verify", task, **options)
    assert code == 0 and ("results are close to those of fp32" in output) == bool(options)
    other = shutil.copytree(shelf.encoder("bert", task), tmp_path / "other")
    weights = load_file(other / "model.safetensors")
    for name in weights:  # Negating the norms and the head together would partly cancel.
        weights[name] *= (
            -1 if ("LayerNorm.weight" if task == EMBED else "classifier") in name else 1
        )
    save_file(weights, other / "model.safetensors", {"format": "pt"})
    code, output, _ = command("verify", task, "--model", other, **options)
    assert code == 1 and ("That is too few" if options else "DIFFERENT") in output


def test_verify_names_the_extra_that_it_needs(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    code, _, errors = command("verify", RERANK)
    assert code == 1 and "needs the extra sentence-transformers: run `pip install" in errors
