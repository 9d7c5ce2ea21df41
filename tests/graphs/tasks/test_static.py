"""Static embeddings, against Model2Vec and against sentence-transformers' `StaticEmbedding`."""

import json
import random
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tokenizers
import transformers

import onnxbake
from onnxbake import BakeError, InputError
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import move_first_module
from tests.support.inputs.texts import PROSE, TEXTS
from tests.support.running.raw_session import run_raw
from tests.support.sentence_models import assert_close, assert_verified, sentence_transformer

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")

WIDTH = 32
SAMPLE = [
    *TEXTS,
    "😀",
    "😀 a",
    "[CLS] a [UNK]",
    " " * 3000 + "a",
    "明天 " * 900,
    " ".join(PROSE * 2),
]


def tokenizer_of(shelf, family="bert"):
    """The one of BERT has words that it does not know, and that of XLM-RoBERTa characters."""
    folder = shelf.encoder(family, "embed")
    backend = transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
    return tokenizers.Tokenizer.from_str(backend.to_str())


def vectors(count, dtype=np.float32):
    return (np.random.default_rng(0).normal(size=(count, WIDTH)) * 30).astype(dtype)


def save_model2vec(folder, tokenizer, table=None, **options):
    from model2vec import StaticModel

    table = vectors(tokenizer.get_vocab_size()) if table is None else table
    StaticModel(table, tokenizer, **{"normalize": True} | options).save_pretrained(folder)
    return StaticModel.from_pretrained(folder)


def baked(folder, **options):
    return onnxbake.Bundle(bake_untried(folder, folder.parent / "b.onnx", **options), threads=2)


@pytest.fixture(scope="module")
def potion(shelf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("static") / "model"
    model = save_model2vec(folder, tokenizer_of(shelf))
    return folder, model, baked(folder, prompts={"query": "Find: "})


@pytest.fixture
def copy(potion, tmp_path):
    return shutil.copytree(potion[0], tmp_path / "model")


def test_embeddings_are_those_of_model2vec(potion):
    folder, model, bundle = potion
    assert_close(bundle.embed(SAMPLE), model.encode(SAMPLE))
    assert_close(bundle.embed(SAMPLE, "query"), model.encode([f"Find: {it}" for it in SAMPLE]))
    for length in (1, 7, 8000):
        found = bundle.embed(SAMPLE, max_input_length=length)
        assert_close(found, model.encode(SAMPLE, max_length=length))
    assert not bundle.embed(["", "😀"]).any() and bundle.embed([]).shape == (0, WIDTH)
    assert_verified(bundle, folder)


def test_a_cut_is_reported_and_bad_text_is_refused(potion):
    _, model, bundle = potion
    spaces = 4 * model.median_token_length
    texts = ["a", "." * 4, "." * 5, "\u3000" * spaces, "\u3000" * spaces + "a"]
    found = run_raw(bundle._path, text_utf8=texts, max_input_length=[4])
    assert found["truncated"].tolist() == [False, False, True, False, True]
    for data in ([65, 0xFF, 65] + [0xFF] * 40, [0x80] * 400):
        with pytest.raises(InputError, match="text must be valid UTF-8"):
            run_raw(bundle._path, {"text_utf8": np.uint8([data])}, max_input_length=[4])


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "int8"},
        pytest.param({}, marks=pytest.mark.slow),
        pytest.param({"precision": "int4"}, marks=pytest.mark.slow),
        pytest.param({"precision": "int8", "portable": True}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_text_has_the_same_bits_in_any_batch(potion, copy, options):
    bundle, chance = baked(copy, **options), random.Random(0)
    alone = {text: bundle.embed(text) for text in SAMPLE}
    for size in (2, 9, 300):
        batch = chance.choices(SAMPLE, k=size)
        assert np.array_equal(bundle.embed(batch), [alone[text] for text in batch])
    found, expected = bundle.embed(SAMPLE), potion[1].encode(SAMPLE)
    assert np.array_equal(found.any(1), expected.any(1))
    cosine = (found * expected).sum(1)[expected.any(1)].min()
    print(f"With {options}, the least cosine of {len(SAMPLE)} texts is {cosine:.5f}")
    assert cosine > 0.999


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.int8, np.float16])
def test_a_smaller_table_with_a_mapping_and_weights(shelf, tmp_path, dtype):
    tokenizer, chance = tokenizer_of(shelf, "xlm-roberta"), np.random.default_rng(0)
    count = tokenizer.get_vocab_size()
    more = {"token_mapping": chance.integers(50, size=count), "weights": chance.random(count)}
    folder, settings = tmp_path / "model", {"normalize": False, "max_length": None}
    model = save_model2vec(folder, tokenizer, vectors(50, dtype), **more, **settings)
    model.embedding = model.embedding.astype(np.float32)
    assert_close(baked(folder).embed(SAMPLE), model.encode(SAMPLE))


@pytest.mark.slow
def test_the_files_of_an_early_model2vec(potion, copy):
    (copy / "modules.json").unlink()
    (copy / "config.json").write_text('{"model_type": "model2vec", "normalize": true}')
    (copy / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    assert_close(baked(copy).embed(SAMPLE), potion[1].encode(SAMPLE))


@pytest.mark.parametrize("cut", [None, pytest.param("left", marks=pytest.mark.slow)])
def test_embeddings_are_those_of_sentence_transformers(shelf, tmp_path, cut):
    """The module has a folder of its own, as in static-retrieval-mrl-en-v1."""
    from sentence_transformers.sentence_transformer import modules

    tokenizer, folder = tokenizer_of(shelf), tmp_path / "model"
    if cut:
        tokenizer.enable_truncation(20, direction=cut)
    table = modules.StaticEmbedding(tokenizer, vectors(tokenizer.get_vocab_size()))
    model = sentence_transformer(modules=[table, modules.Dense(WIDTH, 20)], prompts={"a": "So "})
    model.save(str(folder), create_model_card=False)
    move_first_module(folder, "0_StaticEmbedding")
    bundle, model = baked(folder, dimensions=9), sentence_transformer(folder, truncate_dim=9)
    for name in (None, "a"):
        np.testing.assert_allclose(
            bundle.embed(SAMPLE, name), model.encode(SAMPLE, name), atol=1e-4
        )
    assert_verified(bundle, folder)


def with_tensors(**changes):
    def change(folder):
        file = folder / "model.safetensors"
        tensors = safetensors.numpy.load(file.read_bytes())
        tensors |= {name: make(tensors["embeddings"]) for name, make in changes.items()}
        file.write_bytes(safetensors.numpy.save(tensors))

    return change


def with_dense(folder):
    listed = json.loads((folder / "modules.json").read_text())
    listed.append({"path": "2_Dense", "type": "sentence_transformers.models.Dense"})
    (folder / "modules.json").write_text(json.dumps(listed))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_tensors(embeddings=lambda it: it[:-1]), "no table with a vector for each of"),
        (with_tensors(weights=lambda it: it[:5, 0].copy()), "no table with a vector"),
        (with_tensors(more=lambda it: it), "no table with a vector.*more"),
        (with_tensors(mapping=lambda it: np.full(len(it), len(it))), "points past its vectors"),
        (with_dense, "the module Dense in Model2Vec's modules.json"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "is no tokenizer"),
        (lambda folder: edit_json(folder / "config.json", max_length=0), "max_length in config"),
    ],
)
def test_what_cannot_be_baked_is_named(copy, change, message):
    change(copy)
    with pytest.raises(BakeError, match=message):
        baked(copy)
