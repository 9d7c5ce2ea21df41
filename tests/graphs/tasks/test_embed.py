"""The task `embed`, against `SentenceTransformer.encode`."""

import json
import shutil

import numpy as np
import pytest
import torch

import onnxbake
from onnxbake import BakeError, InputError, TruncationWarning
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import (
    FAMILIES,
    WIDTH,
    grid,
    mixed_texts,
    move_first_module,
    write_modules,
)
from tests.support.checkpoints.trained import write_json
from tests.support.running.raw_session import run_raw
from tests.support.sentence_models import assert_close, assert_verified, sentence_transformer

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")

SAMPLE = mixed_texts()
QUICK = [("bert", {}), ("mpnet", {"portable": True}), ("modernbert", {}), ("qwen3", {})]
QUICK += [("deberta-v2", {}), ("gte", {}), ("gemma3_text", {})]
MODES = ["weightedmean", "cls", "max", "mean", "mean_sqrt_len_tokens", "lasttoken"]


@pytest.fixture
def copy(shelf, tmp_path):
    return lambda family="bert": shutil.copytree(shelf.encoder(family, "embed"), tmp_path / "model")


def baked(folder, **options):
    return onnxbake.Bundle(bake_untried(folder, folder.parent / "b.onnx", **options), threads=1)


@pytest.mark.parametrize(("family", "options"), grid(FAMILIES, QUICK))
def test_embeddings_are_those_of_the_library(shelf, family, options):
    bundle = shelf.encoder_bundle(family, "embed", **options)
    model = sentence_transformer(shelf.encoder(family, "embed"))
    assert bundle.metadata["task"] == "embed"
    for name in (None, "query", "passage", "document"):
        assert_close(bundle.embed(SAMPLE, name), model.encode(SAMPLE, name, batch_size=1))
    model.max_seq_length = 9
    assert_close(bundle.embed(SAMPLE, max_input_length=9), model.encode(SAMPLE, batch_size=1))


def test_every_module_as_the_library_saves_it(shelf, tmp_path):
    """The checkpoint also has a default prompt that pooling leaves out, and a shorter length."""
    torch.manual_seed(0)
    from sentence_transformers.sentence_transformer import modules

    transformer = modules.Transformer(str(shelf.encoder("bert", "embed")), max_seq_length=20)
    layers = [
        modules.Pooling(WIDTH, MODES, include_prompt=False),
        modules.Dense(WIDTH * len(MODES), 24, activation_function=torch.nn.Identity()),
        modules.Dropout(),
        modules.Dense(24, 20, bias=False),
        modules.Normalize(),
    ]
    settings = {"prompts": {"query": "Find this: "}, "default_prompt_name": "query"}
    model = sentence_transformer(modules=[transformer, *layers], truncate_dim=17, **settings)
    model.save(str(folder := tmp_path / "model"), create_model_card=False)
    bundle, model = baked(folder), sentence_transformer(folder)
    assert bundle.metadata["dimensions"] == 17
    assert_close(bundle.embed(SAMPLE), model.encode(SAMPLE, batch_size=1))
    assert_close(bundle.embed(SAMPLE, ""), model.encode(SAMPLE, prompt="", batch_size=1))


def test_the_older_files_and_the_options(copy):
    folder = copy()
    switches = dict.fromkeys(["pooling_mode_max_tokens", "pooling_mode_cls_token"], True)
    write_modules(folder, switches, max_seq_length=12, do_lower_case=True)
    prompts = {"my-own": "Look: "}
    options = {"prompts": prompts, "defaults": {"prompt": "my-own"}}
    bundle = baked(folder, dimensions=40, normalize=True, io="text", expose="none", **options)
    model = sentence_transformer(folder, truncate_dim=40, prompts=prompts)
    texts = ["The CAFÉ", "МОСТ Σ", *(text for text in SAMPLE if "\0" not in text)]
    expected = model.encode(texts, "my-own", normalize_embeddings=True, batch_size=1)
    assert_close(bundle.embed(texts), expected)
    assert bundle.parameters == []


def test_a_transformer_in_a_folder_of_its_own(copy):
    write_modules(folder := copy(), {"pooling_mode_mean_tokens": True}, max_seq_length=12)
    move_first_module(folder, "0_Transformer")
    bundle = baked(folder)
    assert_close(bundle.embed(SAMPLE), sentence_transformer(folder).encode(SAMPLE, batch_size=1))
    assert_verified(bundle, folder)


def test_a_plain_encoder(shelf, copy):
    """It may have a head, which is left out. The bake says which pooling it assumes."""
    folder = shelf.encoder("bert", "text-classification")
    with pytest.warns(UserWarning, match="--pooling mean is assumed"):
        path = bake_untried(folder, copy().parent / "b.onnx", task="embed")
    assert_close(
        onnxbake.Bundle(path).embed(SAMPLE),
        sentence_transformer(folder).encode(SAMPLE, batch_size=1),
    )


def test_shapes_and_truncation(shelf):
    bundle = shelf.encoder_bundle("bert", "embed")
    assert (bundle.embed("").shape, bundle.embed("a").dtype) == ((WIDTH,), np.float32)
    assert bundle.embed([]).shape == (0, WIDTH)
    with pytest.warns(TruncationWarning, match=r"the texts at \[1\]"):
        bundle.embed(["a b", "a b c"], max_input_length=4)
    outputs = run_raw(shelf.encoder_path("bert", "embed"), text_utf8=["a " * 46, "a " * 47])
    assert outputs["truncated"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("family", "text", "parameters", "message"),
    [
        (
            "bert",
            "a",
            {"prompt": "Query"},
            "one of this bundle's prompts: query, document, passage",
        ),
        ("bert", "a", {"prompt": ["query", "passage"]}, "prompt must be one string"),
        ("bert", "a", {"max_input_length": 2}, "must be above the 2 special tokens"),
        ("qwen3", "", {}, "a text must have at least one token"),
    ],
)
def test_a_bad_call_is_named(shelf, family, text, parameters, message):
    with pytest.raises(InputError, match=message):
        shelf.encoder_bundle(family, "embed").embed(text, **parameters)


def with_module(kind, path="3_More"):
    def change(folder):
        listed = json.loads((folder / "modules.json").read_text())
        write_json(folder / "modules.json", [*listed, {"path": path, "type": kind}])

    return change


def editing(file, **changes):
    return lambda folder: edit_json(folder / file, **changes)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (with_module("sentence_transformers.models.LSTM"), {}, "the module LSTM"),
        (with_module("custom_st.Normalize"), {}, "the module custom_st.Normalize"),
        (with_module("sentence_transformers.models.Dense", "../x"), {}, "must name a folder"),
        (with_module("sentence_transformers.models.Dense"), {}, "has no 3_More/config.json"),
        (lambda folder: (folder / "modules.json").write_text("{}"), {}, "must list modules"),
        (editing("1_Pooling/config.json", pooling_mode="median"), {}, "pooling mode median"),
        (editing("1_Pooling/config.json", later_key=1), {}, "later_key in 1_Pooling"),
        (editing("sentence_bert_config.json", query_length=8), {}, "query_length in sentence_b"),
        (editing("sentence_bert_config.json", transformer_task="fill-mask"), {}, "task=fill-mask"),
        (editing("sentence_bert_config.json", max_seq_length="9"), {}, "max_seq_length must be"),
        (editing("config_sentence_transformers.json", model_type="SparseEncoder"), {}, "Sparse"),
        (editing("config.json", model_type="albert"), {}, "albert.* not supported for the task"),
        (None, {"pooling": "cls"}, "says how to pool"),
        (None, {"dimensions": WIDTH + 1}, f"--dimensions must be from 1 to {WIDTH}"),
        (None, {"prompts": {"": "a"}}, "a prompt must have a name"),
        (None, {"defaults": {"num_beams": 2}}, "num_beams cannot be set"),
        (None, {"features": "stream"}, "has no use for --with"),
    ],
)
def test_what_cannot_be_baked_is_named(copy, change, options, message):
    folder = copy()
    if change:
        change(folder)
    with pytest.raises(BakeError, match=message):
        baked(folder, **options)
