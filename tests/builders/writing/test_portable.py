"""`--portable`: standard operators only, which ONNX's own evaluator runs as ONNX Runtime does."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import tokenizers
import transformers
from onnx.reference import ReferenceEvaluator

import onnxbake
from onnxbake import tensors
from onnxbake.builders.writing.portable import check_portable
from tests.support.checkpoints.tiny_readers import make_reader
from tests.support.inputs.texts import PROSE
from tests.support.oracle import check

pytestmark = pytest.mark.filterwarnings("ignore:--portable rounds", "ignore::RuntimeWarning")

PROMPTS = [PROSE[0], "é😀\0 明天", "a"]
SEARCHES = [{}, {"num_beams": 2}, {"do_sample": 1, "seed": 3}, {"stop": ["e", "v"]}]


def assert_same_in_both(path, texts, searches=({},)):
    session, evaluator = onnxruntime.InferenceSession(path), ReferenceEvaluator(str(path))
    types = {item.name: item.type for item in session.get_inputs()}
    empty = {i.name: tensors.empty(i.type, len(i.shape)) for i in session.get_inputs()}
    for search in searches:
        given = {name: tensors.as_list(value) for name, value in (texts | search).items()}
        feeds = empty | {name: tensors.to_tensor(name, v, types[name]) for name, v in given.items()}
        expected = session.run(None, feeds)
        assert expected[0].size > 0
        for ours, theirs in zip(evaluator.run(None, feeds), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, strict=True)


@pytest.mark.parametrize("variant", ["t5", "bart", "llama", "qwen3"])
def test_generation_equals_transformers_and_the_reference_evaluator(shelf, variant):
    """Between them, these have every layer."""
    bundle, oracle = shelf.bundle(variant, portable=True), shelf.oracle(variant)
    check(bundle, oracle, PROSE[:4])
    check(bundle, oracle, PROSE[:4], num_beams=3)
    texts = {"text_utf8": PROMPTS, "max_new_tokens": 5}
    assert_same_in_both(shelf.path(variant, portable=True), texts, SEARCHES)


def test_answers_equal_the_reference_evaluator(tmp_path):
    make_reader(tmp_path, "bert")
    path = onnxbake.bake(tmp_path, tmp_path / "b.onnx", portable=True)
    contexts = [" ".join(PROSE[:4]), PROMPTS[1]]
    assert_same_in_both(path, {"question_utf8": ["Who?", "é"], "context_utf8": contexts})


def test_tokens_equal_the_reference_evaluator(shelf):
    assert_same_in_both(
        shelf.path("pegasus", portable=True, task="tokenize"), {"text_utf8": PROMPTS}
    )


@pytest.mark.oldest
def test_the_file_has_only_standard_operators(shelf):
    model = onnx.load(shelf.path(portable=True))
    onnx.checker.check_model(model, full_check=True)
    assert {opset.domain: opset.version for opset in model.opset_import} == {"": 21}
    metadata = json.loads(model.metadata_props[-1].value)
    assert (metadata["portable"], metadata["engine"]) == (True, "loop")


def test_the_check_looks_into_subgraphs(shelf, tmp_path):
    with pytest.raises(
        onnxbake.BakeError, match=r"com.microsoft.MultiHeadAttention.*string tensors"
    ):
        check_portable(shelf.path(search="loop"))
    model = onnx.load(shelf.path(portable=True))
    body = [node for node in model.graph.node if node.op_type == "Loop"][-1].attribute[0].g
    for to, message in [(onnx.TensorProto.DOUBLE, "double tensors"), (99, "checker refuses")]:
        body.node.append(onnx.helper.make_node("Cast", [body.input[0].name], ["odd"], to=to))
        onnx.save(model, tmp_path / "b.onnx")
        with pytest.raises(onnxbake.BakeError, match=message):
            check_portable(tmp_path / "b.onnx")
        body.node.pop()


def test_scores_that_need_float64_are_rounded_with_a_warning(tmp_path):
    pieces = [("<unk>", 0.0), ("a", -1.1), ("b", -2.3), ("ab", -3.3)]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0))
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(tmp_path)
    with pytest.warns(UserWarning, match="rounds the tokenizer's scores to float32"):
        path = onnxbake.bake(tmp_path, tmp_path / "b.onnx", task="tokenize", portable=True)
    assert onnxbake.Bundle(path).tokenize("aabba") == backend.encode("aabba").ids


@pytest.mark.parametrize(
    "option", [{"search": "contrib"}, {"io": "both"}, {"tokenizer": "extensions"}]
)
def test_options_that_are_not_portable_are_refused(shelf, tmp_path, option):
    with pytest.raises(onnxbake.BakeError, match=f"--portable means --{next(iter(option))}"):
        onnxbake.bake(shelf.checkpoint("t5"), tmp_path / "b.onnx", portable=True, **option)
