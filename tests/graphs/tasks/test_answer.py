"""Question answering on tiny models: the graph, the wrapper and the commands.

The tests marked `pipeline` hold both the graph and `by_rules` to the pipeline of transformers 4.57.
The others run on any version, with `by_rules` on the tokens and logits of transformers.
"""

import functools
import io
import json
import shutil
import warnings
from contextlib import redirect_stdout

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import transformers

import onnxbake
from onnxbake import Answer, tensors
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.answer import build
from onnxbake.builders.tasks.answer.oracle import AnswerOracle
from onnxbake.builders.tasks.comparison import Sample
from onnxbake.builders.tasks.registry import TASKS
from onnxbake.builders.tokenizers.declared import class_named
from onnxbake.builders.tokenizers.pipeline_version import (
    WITHOUT_TOKEN_TYPES,
    gives_token_types,
    warn_of_replaced_steps,
)
from onnxbake.builders.verify import verifier_for
from onnxbake.scripts import cli
from tests.support.cases.released_cases import FILES
from tests.support.checkpoints.tiny import edit_json
from tests.support.checkpoints.tiny_readers import (
    WINDOW,
    approximately,
    generated_pairs,
    make_reader,
)
from tests.support.inputs.spans import CLUSTERS
from tests.support.running.raw_session import in_one_batch

OPTIONS = {
    "bert": {},
    "roberta": {"portable": True},
    "distilbert": {"io": "text", "expose": "max_answer_length"},
    "xlm-roberta": {"io": "bytes"},
    "deberta-v2": {},
}
OPTIONS["distilbert"]["defaults"] = {"handle_impossible_answer": True, "max_answer_length": 4}
FAMILIES = ["bert", "roberta", "distilbert"]
FAMILIES += [pytest.param(name, marks=pytest.mark.slow) for name in ("xlm-roberta", "deberta-v2")]
CONTEXT = "😀 The café by the bridge opens at nine.\r\nМост is closed, 明天 too. " * 4


class Reader:
    def __init__(self, folder, family):
        self.folder, self.path = folder / family, folder / "reader.onnx"
        make_reader(self.folder, family)
        source = (
            _as_legacy_checkpoint(self.folder, folder / "old") if family == "bert" else self.folder
        )
        self.bundle = onnxbake.Bundle(
            onnxbake.bake(source, self.path, **OPTIONS[family]), threads=1
        )
        self.reference = AnswerOracle(Checkpoint.find(str(self.folder)))

    def compare(self, expected, count):
        """On the parameter grid, in batches. Returns the answers."""
        answers = []
        for seed, (longest, impossible) in enumerate(
            [(15, 0), (15, 1), (1, 0), (3, 1), (2**62, 0)]
        ):
            wanted = {"max_answer_length": longest, "handle_impossible_answer": impossible}
            given = {name: wanted[name] for name in self.bundle.parameters if seed}
            pairs = generated_pairs(count, seed)
            settings = self.bundle.metadata["defaults"] | given
            settings["max_answer_length"] = min(settings["max_answer_length"], WINDOW)
            found = self.bundle.answer(*zip(*pairs, strict=True), **given)
            for pair, answer in zip(pairs, found, strict=True):
                assert answer == approximately(expected(*pair, **settings)), (pair, settings)
            answers += found
        return answers


def _as_legacy_checkpoint(folder, copy):
    """Copy a checkpoint, with the weight names and leftovers that early checkpoints have."""
    file = shutil.copytree(folder, copy) / "model.safetensors"
    old = {"pooler.dense.bias": np.zeros(32), "embeddings.position_ids": np.arange(WINDOW)[None]}
    for name, weight in safetensors.numpy.load(file.read_bytes()).items():
        name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        old[name.removeprefix("bert.")] = weight
    safetensors.numpy.save_file(old, file, {"format": "pt"})
    return copy


@pytest.fixture(scope="session")
def readers(tmp_path_factory):
    return functools.cache(lambda family: Reader(tmp_path_factory.mktemp("reader"), family))


@pytest.fixture
def bundle(readers):
    return readers("bert").bundle


@pytest.fixture
def command(readers, capsys, monkeypatch):
    """In this process, which saves loading the libraries for each call."""
    monkeypatch.setattr(cli, "_prepare_process", lambda: None)

    def call(name, *arguments):
        path = readers("bert").path
        capsys.readouterr()
        return cli.main([name, str(path), *map(str, arguments)]), *capsys.readouterr()

    return call


@pytest.mark.pipeline
@pytest.mark.parametrize("family", FAMILIES)
def test_the_bundle_and_the_rules_equal_the_pipeline(readers, family):
    reference = readers(family).reference

    def expected(*pair, **settings):
        answer = reference.by_pipeline(*pair, **settings)
        assert reference.by_rules(*pair, **settings) == approximately(answer), (pair, settings)
        return answer

    readers(family).compare(expected, count=4)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_bundle_equals_the_rules(readers, family):
    answers = readers(family).compare(readers(family).reference.by_rules, count=8)
    assert {answer.answer == "" for answer in answers} == {True, False}


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_an_answer_never_cuts_a_character(readers, family):
    contexts = [*CLUSTERS, *(f"a {it}" for it in CLUSTERS)]
    answers = readers(family).bundle.answer("Who?", contexts, max_answer_length=1)
    found = {answer.answer.strip() for answer in answers}
    assert found <= {"", "a", *contexts}
    assert len(found & set(CLUSTERS)) > 2


def test_verify_reports_the_spans_that_a_released_bundle_cuts(readers):
    released = onnxbake.Bundle(FILES["released-0.2-answers.onnx"], threads=1)
    samples = [Sample("Who?", context) for context in CLUSTERS]
    is_cut = [released.answer(*it).answer != it[1] for it in samples]
    verifier = verifier_for(released, str(readers("bert").folder))
    found = [bool(it.differences) for it in verifier.compare(samples) if it.case == "defaults"]
    assert found == is_cut and any(is_cut)


@in_one_batch
def test_a_row_is_a_slice_and_the_same_to_the_bit_in_any_batch(bundle):
    pairs = [*generated_pairs(16, seed=9), ("", CONTEXT), ("Who?", ""), ("a", "b" + " " * 600_000)]
    found = bundle.answer(*zip(*pairs, strict=True))
    assert found == [bundle.answer(*pair) for pair in pairs]
    assert [a.answer for a in found] == [
        c[a.start : a.end] for (_, c), a in zip(pairs, found, strict=True)
    ]


@pytest.mark.parametrize("family", FAMILIES[:2])
def test_empty_texts_and_batches(readers, family):
    bundle, reference = readers(family).bundle, readers(family).reference
    assert bundle.answer([], []) == bundle.answer("Who?", []) == []
    assert bundle.answer(["Who?", ""], "") == [Answer("", 0.0, 0, 0)] * 2
    assert bundle.answer("Who?", "", handle_impossible_answer=True) == Answer("", 1.0, 0, 0)
    assert bundle.answer("", CONTEXT) == approximately(reference.by_rules("", CONTEXT, 15, 0))


def test_a_str_goes_with_each_entry_of_a_list(bundle):
    texts = ["the café", "a bridge"]
    assert bundle.answer(iter(texts), CONTEXT) == [bundle.answer(text, CONTEXT) for text in texts]
    assert bundle.answer("Who?", texts) == [bundle.answer("Who?", text) for text in texts]


def test_the_longest_questions(readers, bundle):
    assert bundle.metadata["limits"]["question_tokens"] == 20
    for pair in [("a " * 20, "the café is open " * 5), ("a " * 43, "the café")]:
        expected = readers("bert").reference.by_rules(*pair, 15, 0)
        assert bundle.answer(*pair) == approximately(expected)


@pytest.mark.parametrize(
    ("question", "context", "parameters", "message"),
    [
        ("a " * 21, CONTEXT, {}, "question must have at most 20 tokens"),
        ("a " * 44, "the café", {}, "fit with its whole context into 45"),
        (["a", "b"], ["c"], {}, "the same number of rows"),
        ([], ["c"], {}, "the same number of rows"),
        (["a"] * 1025, "c", {}, "at most 1024 rows"),
        ("a", "c" * (2**20 + 1), {}, "context_utf8 must be at most 1 MiB"),
        ("a", ["c" * 2**15] + [""] * 600, {}, "at most 16 MiB"),
        ("a " * 20, ["c " * 4200] * 2, {}, "must fit into 8192 windows"),
        ("a", None, {}, "context must be a str"),
        ("a", "c", {"max_answer_length": 0}, "max_answer_length must be at least 1"),
        ([], [], {"handle_impossible_answer": 2}, "handle_impossible_answer must be 0 or 1"),
        ("a", "c", {"num_beams": 2}, "num_beams is not a parameter"),
    ],
    ids=lambda value: str(value)[:24],
)
@in_one_batch
def test_bad_input_is_named(bundle, question, context, parameters, message):
    with pytest.raises(onnxbake.InputError, match=message):
        bundle.answer(question, context, **parameters)


def test_a_raw_session(readers, bundle):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(readers("bert").path, options)
    nothing = {
        item.name: tensors.empty(item.type, len(item.shape)) for item in session.get_inputs()
    }
    assert list(nothing)[:4] == ["question", "question_utf8", "context", "context_utf8"]
    assert list(nothing)[4:] == ["max_answer_length", "handle_impossible_answer"]
    good = {f"{name}_utf8": tensors.to_utf8("", [CONTEXT[:9]]) for name in ("question", "context")}
    for name in good:
        with pytest.raises(Exception, match=f"{name[:-5]} must be valid UTF-8"):
            session.run(None, nothing | good | {name: np.array([[0xC3]], np.uint8)})
    mixed = {"question": np.array(["Who?"], object), "context_utf8": tensors.to_utf8("", [CONTEXT])}
    text, data, *rest = session.run(
        ["answer", "answer_utf8", "scores", "start", "end"], nothing | mixed
    )
    assert Answer(text[0], *(column[0] for column in rest)) == bundle.answer("Who?", CONTEXT)
    assert tensors.from_utf8_rows(data)[0] == text[0]


def test_portable_has_standard_operators_and_the_model_one_level_in(readers):
    def nodes(graph, depth):
        for node in graph.node:
            yield node, depth
            for attribute in node.attribute:
                yield from nodes(attribute.g, depth + 1)

    graph = onnx.load(readers("roberta").path).graph
    found, weights = list(nodes(graph, 0)), {tensor.name for tensor in graph.initializer}
    assert {node.domain for node, _ in found} == {""}
    matmuls = [(node, depth) for node, depth in found if node.op_type == "MatMul"]
    assert {depth for node, depth in matmuls if node.input[1] in weights} == {1}


def test_the_methods_of_other_tasks_point_to_answer(bundle):
    with pytest.raises(onnxbake.BundleError, match=r"call Bundle\.answer"):
        bundle.generate("Who?")


@pytest.mark.parametrize(
    ("file", "changes", "options", "message"),
    [
        ("config", {"position_embedding_type": "relative_key"}, {}, "position_embedding_type"),
        ("config", {"is_decoder": True}, {}, "is_decoder=True"),
        ("config", {"num_hidden_layers": 1}, {}, "unexpected: encoder.layer.1"),
        (
            "config",
            {"architectures": ["AlbertForQuestionAnswering"]},
            {},
            "Albert.* question-answering",
        ),
        ("config", {"architectures": ["BertModel"]}, {"task": "question-answering"}, "BertModel"),
        ("tokenizer_config", {"padding_side": "left"}, {}, "padding_side=left"),
        ("config", {}, {"prefix": "a"}, "has no use for --prefix"),
        ("config", {}, {"preset": "a"}, "has no use for --preset"),
        ("config", {}, {"search": "loop"}, "has no use for --search"),
        ("config", {}, {"source_lang": "de"}, "--source-lang"),
        ("config", {}, {"tokenizer": "extensions"}, "--tokenizer extensions gives no offsets"),
        ("config", {}, {"expose": "num_beams"}, "cannot expose 'num_beams'"),
        ("config", {}, {"defaults": {"num_beams": 2}}, "num_beams cannot be set"),
        ("config", {}, {"defaults": {"max_answer_length": 0}}, "must be at least 1, not 0"),
    ],
)
def test_what_cannot_be_baked_is_named(readers, tmp_path, file, changes, options, message):
    folder = shutil.copytree(readers("bert").folder, tmp_path / "checkpoint")
    edit_json(folder / f"{file}.json", **changes)
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(folder, tmp_path / "b.onnx", **options)


def with_tokenizer_json(reader, tmp_path, **settings):
    folder = shutil.copytree(reader.folder, tmp_path / "checkpoint")
    backend = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    backend.save(str(folder / "tokenizer.json"))
    edit_json(folder / "tokenizer_config.json", **settings)
    return folder


TOKEN_TYPES = [
    ("bert", {}, True),
    ("roberta", {}, False),
    ("distilbert", {}, False),
    ("bert", {"tokenizer_class": "PreTrainedTokenizerFast"}, True),
    ("bert", {"tokenizer_class": "DistilBertTokenizerFast"}, False),
    ("bert", {"model_input_names": ["input_ids", "attention_mask"]}, False),
    ("distilbert", {"tokenizer_class": "BertTokenizer"}, True),
]


@pytest.mark.oldest
@pytest.mark.parametrize(("family", "settings", "expected"), TOKEN_TYPES)
def test_token_types_are_those_of_4_57_on_any_version(
    readers, tmp_path, family, settings, expected
):
    folder = with_tokenizer_json(readers(family), tmp_path, **settings)
    assert gives_token_types(Checkpoint.find(str(folder))) == expected
    if readers(family).reference.has_pipeline:
        names = transformers.AutoTokenizer.from_pretrained(folder).model_input_names
        assert ("token_type_ids" in names) == expected


@pytest.mark.pipeline
def test_the_list_of_classes_without_token_types_is_that_of_4_57():
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    fast = {name.removesuffix("Fast") for _, name in TOKENIZER_MAPPING_NAMES.values() if name}
    names = {name: class_named(name).model_input_names for name in fast | WITHOUT_TOKEN_TYPES}
    assert {name for name in names if "token_type_ids" not in names[name]} == WITHOUT_TOKEN_TYPES


@pytest.mark.oldest
def test_a_tokenizer_of_the_base_class_gives_the_same_answers(readers, bundle, tmp_path):
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "cls_token": "[CLS]"}
    folder = with_tokenizer_json(readers("bert"), tmp_path, **settings)
    edit_json(folder / "tokenizer_config.json", model_max_length=10**30)
    other = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / "b.onnx"), threads=1)
    expected = bundle.answer("Who?", CONTEXT)
    assert other.answer("Who?", CONTEXT) == expected
    assert AnswerOracle(Checkpoint.find(str(folder))).answer("Who?", CONTEXT) == approximately(
        expected
    )


@pytest.mark.oldest
def test_steps_that_only_4_57_keeps_are_named(readers, tmp_path):
    folder = with_tokenizer_json(readers("bert"), tmp_path)
    edit_json(folder / "tokenizer.json", pre_tokenizer={"type": "WhitespaceSplit"})
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_replaced_steps(Checkpoint.find(str(folder)), tokenizer)
    is_kept = tokenizer.tokenize("a,a")[1] == "##,"
    named = ["pre_tokenizer in tokenizer.json (WhitespaceSplit)" in str(w.message) for w in caught]
    assert named == ([] if is_kept else [True])


def test_verify_notices_a_window_that_the_bake_got_wrong(readers, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_WINDOW", WINDOW - 8)
    bundle = onnxbake.Bundle(onnxbake.bake(readers("bert").folder, tmp_path / "b.onnx"), threads=1)
    verifier = verifier_for(bundle, str(readers("bert").folder))
    assert any(each.differences for each in verifier.compare([Sample("Who?", CONTEXT)]))


def test_run_with_one_context(command, bundle, tmp_path):
    questions, file = ["Who?", "明天?"], tmp_path / "context.txt"
    expected = bundle.answer(questions, CONTEXT, max_answer_length=2)
    printed = "".join(f"{answer.answer}\n" for answer in expected)
    flags = [*questions, "--max-answer-length", 2]
    assert command("run", *flags, "--context", CONTEXT) == (0, printed, "")
    file.write_bytes(CONTEXT.encode("utf-16"))
    lines = command("run", *flags, "--context-file", file, "--json")[1].splitlines()
    records = [{"question": q} | vars(a) for q, a in zip(questions, expected, strict=True)]
    assert list(map(json.loads, lines)) == records


def test_run_with_json_lines(command, bundle, tmp_path):
    good, bad = {"id": 1, "question": "Who?", "page": CONTEXT}, {"question": "Who?"}
    (file := tmp_path / "in.jsonl").write_text(f"{json.dumps(good)}\n{json.dumps(bad)}\n")
    code, output, errors = command("run", "-i", file, "--context-field", "page")
    first, second = map(json.loads, output.splitlines())
    assert (code, first) == (1, good | {"answer": bundle.answer("Who?", CONTEXT).answer})
    assert "in.jsonl:2: there is no string in the field 'page'" in second["error"] in errors


def test_run_asks_for_a_context(command):
    code, output, errors = command("run", "Who?")
    assert (code, output) == (1, "") and "give --context or --context-file" in errors


def test_the_call_to_paste_runs(command, bundle):
    call, example = command("inspect", "--call")[1], TASKS["question-answering"].example
    with redirect_stdout(io.StringIO()) as printed:
        exec(call, {})
    assert printed.getvalue() == f"{bundle.answer(*example.values()).answer}\n"


def test_verify_tells_equal_from_different(command, readers):
    arguments = "verify", "Who?", "--context", CONTEXT, "--model"
    code, output, _ = command(*arguments, readers("bert").folder)
    assert code == 0 and "2 of 2 results equal transformers" in output
    assert ("no question-answering pipeline" in output) != readers("bert").reference.has_pipeline
    code, output, _ = command(*arguments, readers("distilbert").folder)
    assert code == 1 and "DIFFERENT (defaults): 'Who?'" in output
