"""Rerankers that are decoders or are made of modules, and the chat templates of embedders."""

import random
import shutil

import numpy as np
import pytest
import transformers

import onnxbake
from onnxbake import BakeError, InputError
from tests.support.checkpoints import trained
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import mixed_texts
from tests.support.checkpoints.tiny_scorers import make_asker, make_decoder, make_modular
from tests.support.inputs.texts import PROSE, TEXTS
from tests.support.running.raw_session import run_raw
from tests.support.sentence_models import (
    assert_close,
    assert_verified,
    cross_encoder,
    sentence_transformer,
)

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")

SAMPLE = ["", " \n", "\u3000 a\xa0\n", "a.<|im_end|>", *mixed_texts()]
QUERIES = random.Random(0).sample(SAMPLE, len(SAMPLE))


def baked(folder, **options):
    return onnxbake.Bundle(bake_untried(folder, folder.parent / "b.onnx", **options), threads=2)


def predicted(model, queries=QUERIES, texts=SAMPLE, **options):
    return model.predict(list(zip(queries, texts, strict=True)), batch_size=1, **options)


def assert_scores(bundle, model, **parameters):
    expected = predicted(model)
    assert np.std(expected) > 0.001
    assert_close(np.array(bundle.rerank(QUERIES, SAMPLE, **parameters)), expected)


@pytest.fixture(scope="module")
def asker(tmp_path_factory):
    folder = make_asker(tmp_path_factory.mktemp("asker") / "model")
    return folder, baked(folder, expose="all,prompt")


@pytest.fixture
def copy(asker, tmp_path):
    return shutil.copytree(asker[0], tmp_path / "model")


def test_a_decoder_scores_as_in_the_library(asker):
    (folder, bundle), model = asker, cross_encoder(asker[0])
    assert bundle.metadata["task"] == "rerank"
    assert_scores(bundle, model)
    for name, chosen in [("law", {"prompt_name": "law"}), ("", {"prompt": ""})]:
        found = bundle.rerank(QUERIES[:9], SAMPLE[:9], prompt=name)
        assert_close(np.array(found), predicted(model, QUERIES[:9], SAMPLE[:9], **chosen))
    assert_verified(bundle, folder)


def test_a_cut_pair_keeps_the_end_of_its_template(asker):
    """The limits lie on both sides of the pair's length, and below that of the template's end."""
    (folder, bundle), pair = asker, ("Who won?", "Ada won the race.")
    model = cross_encoder(folder)
    whole = model.preprocess([pair], prompt=model.prompts["query"])["input_ids"].shape[1]
    for model.max_seq_length in (1, 3, whole - 20, whole - 1, whole, whole + 1):
        limit = {"max_input_length": [model.max_seq_length]}
        found = run_raw(bundle._path, query_utf8=pair[0], text_utf8=[pair[1]], **limit)
        assert_close(found["scores"], model.predict([pair]))
        assert found["truncated"].tolist() == [model.max_seq_length < whole]


def test_a_pair_has_the_same_bits_in_any_batch(asker):
    _, bundle = asker
    alone = [bundle.rerank(query, text) for query, text in zip(QUERIES, SAMPLE, strict=True)]
    assert bundle.rerank(QUERIES, SAMPLE) == alone
    assert bundle.rerank("a", []) == []


def test_a_bad_call_is_named(asker):
    path = asker[1]._path
    with pytest.raises(InputError, match="query must have one row"):
        run_raw(path, text_utf8=["a"], query_utf8=[])
    for name, other in [("query", "text"), ("text", "query")]:
        for data in ([0xC3], [65, 0xFF, 65]):
            with pytest.raises(InputError, match=f"{name} must be valid UTF-8"):
                run_raw(path, {f"{name}_utf8": np.uint8([data])}, **{f"{other}_utf8": ["a"]})


@pytest.mark.slow
def test_every_kind_of_text(asker, copy):
    texts = [*TEXTS, " ".join(PROSE[:9]), " ".join(PROSE)]
    expected = predicted(cross_encoder(copy), texts[::-1], texts)
    assert_close(np.array(asker[1].rerank(texts[::-1], texts)), expected)
    bundle = baked(copy, precision="int8")
    assert bundle.parameters == ["max_input_length"]
    found = bundle.rerank(texts[::-1], texts)
    assert found == [bundle.rerank(*pair) for pair in zip(texts[::-1], texts, strict=True)]
    error = abs(found - expected).max()
    print(f"On {len(texts)} pairs, a score at int8 is within {error:.4f}")
    assert error < expected.std()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"tokens": (40,), "tie_word_embeddings": True}, {"portable": True}),
        ({"family": "gemma3_text", "use_bidirectional_attention": False}, {}),
        ({"processing_kwargs": {"chat_template": {"restore_suffix": False}}}, {}),
    ],
    ids=str,
)
def test_other_decoders(tmp_path, changes, options):
    folder = make_asker(tmp_path / "model", **changes)
    assert_scores(baked(folder, **options), cross_encoder(folder))


@pytest.mark.slow
def test_a_template_may_trim_and_reorder_parts_and_take_options(copy):
    (copy / "chat_template.jinja").write_text(
        "{% for m in messages[::-1] %}{{ m.content[0].text | trim }}{{ mark }}{% endfor %}"
        "{{ messages[-1].content[0].text.lstrip() }}{{ 'So?' if add_generation_prompt }}"
    )
    text = {"method": "forward", "method_output_name": "logits"}
    edit_json(
        copy / "sentence_bert_config.json",
        modality_config={"text": text, "message": text | {"format": "structured"}},
        processing_kwargs={"chat_template": {"add_generation_prompt": True, "mark": " | "}},
    )
    edit_json(copy / "tokenizer_config.json", truncation_side="left")
    assert_scores(baked(copy), cross_encoder(copy))


@pytest.mark.slow
def test_a_plain_decoder_scores_by_yes_and_no(tmp_path):
    folder = make_decoder(tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with pytest.raises(BakeError, match='no tokens "yes" and "no"'):
        baked(folder, task="rerank")
    tokenizer.add_tokens(["yes", "no"])
    tokenizer.save_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.lm_head.weight.data[-1].normal_()
    model.save_pretrained(folder)
    assert_scores(baked(folder, task="rerank"), cross_encoder(folder))


@pytest.mark.slow
@pytest.mark.parametrize("chat", [True, False])
def test_a_decoder_with_a_head_reads_its_last_token_that_is_no_padding(tmp_path, chat):
    folder = make_decoder(tmp_path / "model", "AutoModelForSequenceClassification", num_labels=1)
    ids = transformers.AutoTokenizer.from_pretrained(folder)("<|im_end|>").input_ids
    edit_json(folder / "config.json", pad_token_id=ids[0])
    bundle = baked(folder, chat=chat)
    if not chat:
        (folder / "chat_template.jinja").unlink()
    queries, texts = ["<|im_end|>", *"a" * len(SAMPLE)], ["<|im_end|>" * 2, *SAMPLE]
    expected = predicted(cross_encoder(folder), queries, texts)
    assert_close(np.array(bundle.rerank(queries, texts)), expected)


def test_a_cross_encoder_of_modules(shelf, tmp_path):
    folder = make_modular(tmp_path / "model", shelf.encoder("bert", "embed"))
    assert_scores(baked(folder), cross_encoder(folder))
    with pytest.raises(BakeError, match="gives a pair 2 scores"):
        baked(make_modular(tmp_path / "two", shelf.encoder("bert", "embed"), labels=2))


@pytest.mark.filterwarnings("ignore:.* is assumed")
@pytest.mark.parametrize(
    ("template", "is_saved"),
    [("llama3", False), pytest.param("chatml", True, marks=pytest.mark.slow)],
)
def test_an_embedder_gets_its_chat_template(tmp_path, template, is_saved):
    """The library applies it to a plain model, and to one that it saved with the template."""
    folder = make_decoder(tmp_path / "model")
    (folder / "chat_template.jinja").write_text(trained.CHAT_TEMPLATES[template])
    prompts = {"query": "Find a page"}
    model = sentence_transformer(folder, prompts=prompts)
    if is_saved:
        model.save(str(folder := tmp_path / "saved"), create_model_card=False)
    bundle = baked(folder, task="embed", prompts=prompts)
    for name in (None, "query"):
        assert_close(bundle.embed(SAMPLE, name), model.encode(SAMPLE, name, batch_size=1))
    assert_verified(bundle, folder)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* is assumed")
def test_an_embedder_without_its_chat_template(shelf, tmp_path):
    """Qwen3-Embedding has a template, and was saved before the library applied any."""
    folder = shutil.copytree(shelf.encoder("qwen3", "embed"), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(trained.CHAT_TEMPLATES["chatml"])
    assert_verified(baked(folder), folder)
    (folder / "modules.json").unlink()
    assert_verified(baked(folder, task="embed", chat=False), folder)


def with_template(text):
    return lambda folder: (folder / "chat_template.jinja").write_text(text)


def editing(file, **changes):
    return lambda folder: edit_json(folder / file, **changes)


BOTH = "{% for m in messages %}{{ m.content }}"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            with_template("{{ messages[-1].content }}"),
            r"leaves out .* the role query.*give chat_template\.jinja the model's prompt around",
        ),
        (with_template(BOTH + "{{ m.content | upper }}{% endfor %}"), "changes a message"),
        (with_template(BOTH + "{{ '!' if '?' in m.content }}{% endfor %}"), "branches on what"),
        (with_template(BOTH + "{{ '-' if not m.content }}{% endfor %}"), "has a special case"),
        (with_template("{{ raise_exception('No.') }}"), r"template fails \(No"),
        (editing("1_LogitScore/config.json", true_token_id=10**6), "ids of the model's tokens"),
        (editing("1_LogitScore/config.json", module_input_name="x"), "module_input_name=x"),
        (editing("sentence_bert_config.json", transformer_task="any-to-any"), "task=any-to-any"),
        (editing("sentence_bert_config.json", processing_kwargs={"text": {"a": 1}}), "text in pro"),
        (
            editing(
                "sentence_bert_config.json", processing_kwargs={"chat_template": {"padding": 1}}
            ),
            "processing_kwargs=",
        ),
    ],
)
def test_what_cannot_be_baked_is_named(copy, change, message):
    change(copy)
    with pytest.raises(BakeError, match=message):
        baked(copy)
