"""No result of `onnxbake run` becomes a formula, whichever separator a spreadsheet splits at."""

import json
import random
import re
from pathlib import Path

import pytest

from onnxbake.scripts.records.formulas import as_text
from tests.scripts.formats import cells, records, table


def formulas_in(text):
    """Returns the cells that start with a sign under any separator, with or without quoting."""
    found = re.split("[,;\t\n\r]", text)
    for separator in ",;\t":
        found += [cell for row in cells(text, strict=False, delimiter=separator) for cell in row]
    return [cell for cell in found if re.match('[\\s"\ufeff]*[-=+@]', cell)]


@pytest.mark.parametrize(
    ("result", "cell"),
    [
        *[(it, f"'{it}") for it in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1", "'=1", '"=1']],
        *[(it, it) for it in ["1-1", "'tis", "a = 1", "a; b=1", '{"a": [1, -2], "b": "-"}']],
        ("\ufeff=1", "'\ufeff=1"),
        ("sep=x", "'sep=x"),
        ("\t=1", "'\t'=1"),
        ("a;=1+1", "a;'=1+1"),
        ('a, "@b"', 'a,\' "@b"'),
        ("a\r\n- b\n\n- c", "a\r\n'- b\n\n'- c"),
        ('["a;=1", "+b"]', r'["a;\u003d1", "\u002bb"]'),
        ("[a;=1]", "[a;'=1]"),
    ],
)
def test_only_what_could_start_a_formula_is_changed(result, cell):
    assert as_text(result) == cell


@pytest.mark.parametrize(
    ("name", "output"),
    [("in.csv", "out.csv"), ("in.tsv", "out.tsv"), ("in.json", "out.csv"), ("in.jsonl", "out.tsv")],
)
def test_random_results_stay_text(echo, saved, monkeypatch, name, output):
    generator = random.Random(3)
    pieces = [*",;\t\n\r \"'=+-@\ufeff", "a"]
    results = ["".join(generator.choices(pieces, k=generator.randint(1, 6))) for _ in range(500)]
    monkeypatch.setattr(
        "onnxbake.scripts.commands.run._call",
        lambda *arguments: [[{"output": results[int(row.text)]}] for row in arguments[3]],
    )
    texts = [str(number) for number in range(len(results))]
    content = {
        "in.csv": "id;text\n" + "".join(f"1;{text}\n" for text in texts),
        "in.tsv": "\n".join(["text", *texts]),
        "in.json": json.dumps(texts),
        "in.jsonl": "\n".join(map(json.dumps, texts)),
    }[name]
    for arguments in (["-i", saved(content, name)], texts):
        assert echo(*arguments, "-o", output)[0] == 0
        assert formulas_in(Path(output).read_bytes().decode()) == []
        assert echo(*arguments, "-o", output, "--raw-cells")[0] == 0
        assert formulas_in(Path(output).read_bytes().decode()) != []


def test_raw_cells_json_and_the_inputs_own_cells_are_unchanged(echo, saved):
    path = saved(table([["id", "text"], ["=A1", "a;=1"]]))
    assert cells(echo("-i", path)[1])[1] == ["=A1", "a;=1", "a;'=1"]
    assert cells(echo("-i", path, "--raw-cells")[1])[1] == ["=A1", "a;=1", "a;=1"]
    assert records(echo("-i", path, "--json")[1])[0]["output"] == "a;=1"
