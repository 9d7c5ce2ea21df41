"""The Python wrapper splits a long list into batches."""

import json
import random
from functools import partial

import pytest

import onnxbake
from onnxbake import tensors
from onnxbake.calling import batch_rule
from onnxbake.calling.caller import Caller
from onnxbake.graphs import limits
from onnxbake.opening.metadata import parsed_metadata
from tests.support import DATA
from tests.support.cases.released_cases import FILES
from tests.support.checkpoints.tiny import bake_untried
from tests.support.checkpoints.tiny_readers import make_reader
from tests.support.inputs.texts import PROSE
from tests.support.running.raw_session import run_raw

SIZES = json.loads((DATA / "batch_sizes.json").read_text("utf-8"))
"""The Java and JavaScript tests read the same file."""

WIDE = {"num_return_sequences": 40, "top_k": 0, "max_new_tokens": 4}
"""Three short texts fill a batch."""


@pytest.fixture
def batches(monkeypatch):
    """The feeds of each run of a graph."""
    seen, run = [], Caller.run

    def recorded(self, feeds, cancellation):
        seen.append(feeds)
        return run(self, feeds, cancellation)

    monkeypatch.setattr(Caller, "run", recorded)
    return seen


def split(lengths, stored, given):
    metadata = parsed_metadata("a", json.dumps(stored))
    return batch_rule.split(lengths, partial(batch_rule.rows_that_fit, metadata, given))


@pytest.mark.parametrize("case", SIZES, ids=lambda case: case["name"])
def test_the_rule_that_all_wrappers_share(case):
    lengths = [texts["bytes"] for texts in case["texts"] for _ in range(texts["count"])]
    found = split(lengths, case["metadata"], case["given"])
    assert [len(rows) for rows in found] == case["sizes"]


def test_each_row_is_in_one_batch_and_no_batch_is_over_a_limit_of_the_graph(shelf):
    chance = random.Random(0)
    metadata = shelf.bundle().metadata | {"defaults": {}}
    for _ in range(200):
        beams, new = int(2 ** chance.uniform(0, 6)), int(2 ** chance.uniform(0, 12))
        longest = int(2 ** chance.uniform(0, 13))
        lengths = [chance.randint(0, longest) for _ in range(chance.randrange(1, 300))]
        found = split(lengths, metadata, {"num_beams": beams, "max_new_tokens": new})
        assert sorted(row for rows in found for row in rows) == list(range(len(lengths)))
        for rows in found:
            width = max(lengths[row] for row in rows)
            assert len(rows) * width <= limits.BATCH_TOKENS
            assert len(rows) * width**2 <= limits.INPUT_TOKENS**2
            assert len(rows) * beams * max(new, limits.LEAST_LENGTH) <= limits.WORK


def test_batches_give_what_one_call_of_the_graph_gives(shelf, engine, bundle, batches):
    texts, parameters = [*PROSE[:7], ""], {**WIDE, "seed": 3}
    found = bundle.run(iter(texts), **parameters, suppress_tokens=iter([5, 6]))
    whole = run_raw(
        shelf.path(search=engine), text_utf8=texts, **parameters, suppress_tokens=[5, 6]
    )
    assert len(batches) == 3
    assert [[result.output_ids for result in row] for row in found] == [
        [tensors.from_ids(ids) for ids in row] for row in whole["output_ids"]
    ]


def distinct(rows):
    return len(set(map(tuple, rows)))


def test_copies_of_a_text_draw_independently_without_a_seed(bundle, batches):
    assert distinct(bundle.generate(["a"] * 4, **WIDE)) == 4 and len(batches) == 2
    assert distinct(bundle.generate(["a"] * 4, **WIDE, seed=1)) == 1


def test_a_seed_is_fed_for_each_text_and_not_for_each_result(shelf, batches):
    shelf.bundle().generate(["a"] * 3, **WIDE)
    assert [feeds["seed"].size for feeds in batches] == [3]


def test_a_released_bundle_gets_one_seed_for_a_batch(batches):
    onnxbake.Bundle(FILES["released-loop.onnx"], threads=1).run(["a", "b"], max_new_tokens=1)
    assert [feeds["seed"].size for feeds in batches] == [1]


def test_a_bake_writes_the_facts_that_are_filled_in_for_a_released_bundle(shelf):
    baked = shelf.bundle().metadata
    stored = {key: it for key, it in baked.items() if key not in ("method", "inputs", "batch")}
    filled = parsed_metadata("a", json.dumps(stored))
    assert baked["method"] == filled["method"] == "generate"
    assert baked["batch"] == filled["batch"] | {"seeds": limits.ROWS}
    assert all({*names} <= {*filled["inputs"][role]} for role, names in baked["inputs"].items())


def test_the_warning_has_the_indices_of_the_whole_list(shelf, batches):
    texts = ["", PROSE[0], "", "", PROSE[1]]
    with pytest.warns(onnxbake.TruncationWarning, match=r"a part of the texts at \[1, 4\]"):
        shelf.bundle().generate(texts, **WIDE, max_input_length=4)
    assert len(batches) == 2


def test_a_cancellation_between_batches_ends_the_call(shelf, monkeypatch):
    cancellation, run = onnxbake.Cancellation(), Caller.run

    def run_and_cancel(*arguments):
        outputs = run(*arguments)
        cancellation.cancel()
        return outputs

    monkeypatch.setattr(Caller, "run", run_and_cancel)
    with pytest.raises(onnxbake.CancelledError):
        shelf.bundle().generate(["a"] * 4, cancellation=cancellation, **WIDE)


@pytest.mark.parametrize(
    ("last", "message", "runs"),
    [(None, "not NoneType", 0), ("\ud83d", "valid UTF-8", 0), ("a " * 2**20, "at most 1 MiB", 1)],
    ids=["None", "a lone surrogate", "too long"],
)
def test_a_bad_text_at_the_end_is_refused_before_the_others_are_run(
    shelf, batches, last, message, runs
):
    with pytest.raises(onnxbake.InputError, match=message):
        shelf.bundle().generate([*PROSE[:9], last], **WIDE)
    assert len(batches) == runs


def test_more_texts_than_the_graph_takes_are_tokenized(shelf, oracle):
    texts = [f"{n} {PROSE[n % 9]}" for n in range(limits.ROWS + 1)]
    assert shelf.bundle(task="tokenize").tokenize(texts) == oracle.tokenizer(texts).input_ids


def test_questions_stay_with_their_contexts(tmp_path, batches):
    make_reader(tmp_path / "reader", "bert")
    bake_untried(tmp_path / "reader", tmp_path / "reader.onnx")
    bundle = onnxbake.Bundle(tmp_path / "reader.onnx", threads=1)
    questions, contexts = (
        ["who?", "what is it?", "why"],
        [PROSE[0], PROSE[1] + " " * 70_000, PROSE[2]],
    )
    found = bundle.answer(questions, contexts)
    assert len(batches) == 2
    assert found == [bundle.answer(*pair) for pair in zip(questions, contexts, strict=True)]

    with pytest.raises(onnxbake.InputError, match="same number of rows") as by_wrapper:
        bundle.answer(questions[:2], contexts)
    with pytest.raises(onnxbake.InputError) as by_graph:
        run_raw(tmp_path / "reader.onnx", question_utf8=questions[:2], context_utf8=contexts)
    assert str(by_wrapper.value) == str(by_graph.value)
