"""A tiny M2M-100 against transformers. It has NLLB's architecture, and its own tokenizer."""

import shutil

import pytest

import onnxbake
from tests.builders.test_verify import differences
from tests.support.checkpoints.tiny import bake_untried
from tests.support.checkpoints.trained import m2m_100
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, check

PROMPTS = [*PROSE[:3], "", "é😀 __de__ a"]
LANGUAGES = {"source_lang": "fr", "target_lang": "de"}


@pytest.fixture(scope="module")
def checkpoint(shelf, tmp_path_factory):
    """The tiny NLLB's weights, which have a few more logits than this tokenizer has ids."""
    folder = tmp_path_factory.mktemp("m2m_100")
    for name in ("config.json", "generation_config.json", "model.safetensors"):
        shutil.copy(shelf.checkpoint("nllb") / name, folder)
    m2m_100(folder, corpus=PROSE, vocab_size=190)
    return folder


@pytest.mark.oldest
@pytest.mark.parametrize(
    "options", [{}, pytest.param({"portable": True}, marks=pytest.mark.slow)], ids=str
)
def test_it_translates_as_transformers_documents(checkpoint, tmp_path, options):
    oracle = Oracle(checkpoint, src_lang="fr")
    source, target = map(oracle.tokenizer.get_lang_id, ["fr", "de"])
    bundle = onnxbake.Bundle(bake_untried(checkpoint, tmp_path / "b.onnx", **LANGUAGES, **options))
    check(bundle, oracle, PROMPTS, {"forced_bos_token_id": target}, num_beams=2)
    assert bundle.run("a")[0][0].input_ids[0] == source


@pytest.mark.slow
def test_it_streams_and_passes_verify(checkpoint, tmp_path):
    path = onnxbake.bake(checkpoint, tmp_path / "b.onnx", features="stream", **LANGUAGES)
    bundle = onnxbake.Bundle(path)
    assert differences(bundle, checkpoint) == []
    for seed, text in enumerate(PROSE[:12]):
        sampling = {"do_sample": True, "temperature": 5.0, "seed": seed, "stop": ["e t"]}
        assert "".join(bundle.stream(text, **sampling)) == bundle.generate(text, **sampling)


@pytest.mark.slow
def test_it_needs_a_target_language_and_reads_english_by_default(checkpoint, tmp_path):
    with pytest.raises(onnxbake.BakeError, match="not told which language to write"):
        onnxbake.bake(checkpoint, tmp_path / "b.onnx")
    bundle = onnxbake.Bundle(onnxbake.bake(checkpoint, tmp_path / "b.onnx", target_lang="de"))
    assert bundle.run("a")[0][0].input_ids[0] == Oracle(checkpoint).tokenizer.get_lang_id("en")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_lang": "deu_Latn"}, "no --target-lang deu_Latn: .* 100 codes, such as de$"),
        ({"source_lang": "__fr__"}, "no --source-lang __fr__: .* such as fr"),
    ],
)
def test_an_unknown_code_is_refused_with_similar_ones(checkpoint, tmp_path, options, message):
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(checkpoint, tmp_path / "b.onnx", **options)
