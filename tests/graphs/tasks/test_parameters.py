"""How the caller's parameters, the baked defaults and the checkpoint's settings combine."""

import shutil

import pytest

import onnxbake
from onnxbake.graphs import limits
from onnxbake.graphs.search.contrib.engine import ContribEngine
from onnxbake.graphs.search.loop.engine import LoopEngine
from onnxbake.opening.session import open_session
from tests.support.checkpoints.tiny import EOS, PRESET, edit_json
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, outcomes
from tests.support.running.raw_session import run_session

TEXTS = PROSE[:5]
SAMPLING = {"do_sample": 1, "num_beams": 4, "seed": 3, "max_length": 9, "min_new_tokens": 6}
LISTS = {"stop": ["e"], "suppress_tokens": [5, 6], "forced_bos_token_id": 9, "eos_token_id": [1, 7]}


def lengths(bundle, **parameters):
    return {len(row[0].output_ids) for row in bundle.run(TEXTS, **parameters)}


@pytest.mark.parametrize(
    ("defaults", "given", "length"),
    [
        (None, {}, 256),
        (None, {"max_length": 5}, 4),
        (None, {"max_length": 5, "max_new_tokens": 7}, 7),
        (None, {"min_new_tokens": 300}, 300),
        ({"min_new_tokens": 300}, {}, 300),
        (SAMPLING, {}, 8),
        (SAMPLING, {"max_new_tokens": 3}, 3),
        (SAMPLING, {"max_length": 13}, 12),
    ],
)
def test_the_length_limit(baked, defaults, given, length):
    bundle = baked(defaults=defaults) if defaults else baked()
    assert lengths(bundle, eos_token_id=[], **given) == {length}


def test_the_minimum_length(baked):
    """Every token ends a result, so results stop as soon as they may."""
    bundle, nearly_all = baked(defaults=SAMPLING), {"eos_token_id": range(3, 168)}
    nearly_all |= {"do_sample": 0, "num_beams": 1, "repetition_penalty": 1e6}
    assert min(lengths(bundle, **nearly_all)) == 7
    assert min(lengths(bundle, min_length=3, **nearly_all)) == 3
    assert min(lengths(bundle, min_length=3, min_new_tokens=4, **nearly_all)) == 5


@pytest.mark.parametrize(
    ("defaults", "given", "same_as"),
    [
        (None, {"top_p": 0.9}, {"do_sample": 1, "top_p": 0.9}),
        (None, {"top_k": 9}, {"do_sample": 1, "top_k": 9}),
        (None, {"min_p": 0.1}, {"do_sample": 1, "min_p": 0.1}),
        (None, {"temperature": 2}, {"do_sample": 1, "temperature": 2}),
        (None, {"do_sample": 0, "top_p": 0.9, "temperature": 5}, {}),
        (None, {"do_sample": 1, "temperature": 0}, {}),
        (None, {"num_beams": 3, "temperature": 0}, {"num_beams": 3}),
        (None, {"num_beams": 3, "top_k": 9, "do_sample": 0}, {"num_beams": 3}),
        (SAMPLING, {}, {"do_sample": 1}),
        (SAMPLING, {"num_beams": 1}, {"do_sample": 1}),
        (SAMPLING, {"num_beams": 2}, {"num_beams": 2}),
        (SAMPLING, {"do_sample": 0}, {"num_beams": 4}),
        (SAMPLING, {"temperature": 0}, {"num_beams": 4}),
    ],
)
def test_the_choice_between_sampling_and_beams(baked, defaults, given, same_as):
    common = {"seed": 3, "max_length": 9, "min_new_tokens": 6}
    bundle = baked(defaults=defaults) if defaults else baked()
    found = bundle.run(TEXTS, **given, **({} if defaults else common))
    assert found == baked().run(TEXTS, **same_as, **common)


def test_baked_lists_apply_and_can_be_cleared(baked):
    listed, plain = baked(defaults=LISTS), baked()
    assert listed.run(TEXTS) == plain.run(TEXTS, **LISTS) != plain.run(TEXTS)
    cleared = {"stop": [], "suppress_tokens": [-1], "forced_bos_token_id": -1, "eos_token_id": EOS}
    assert listed.run(TEXTS, **cleared) == plain.run(TEXTS)
    with pytest.raises(onnxbake.InputError, match="stop needs num_beams to be 1"):
        listed.run(TEXTS, num_beams=2, eos_token_id=EOS)


def test_the_limit_on_rows_holds_without_a_parameter_for_each_row(shelf):
    session, _ = open_session(shelf.path(expose="temperature,min_new_tokens"), threads=1)
    with pytest.raises(onnxbake.InputError, match="text must have at most 1024 rows"):
        run_session(session, {}, text_utf8=["a"] * 1025)


@pytest.mark.parametrize("expose", ["all", "none"])
def test_a_preset_brings_its_prefix_and_settings(baked, oracle, expose):
    bundle = baked(preset="short", expose=expose)
    settings = {key: value for key, value in PRESET.items() if key != "prefix"}
    expected = oracle.expected([PRESET["prefix"] + text for text in TEXTS], **settings)
    assert outcomes(bundle.run(TEXTS)) == expected


@pytest.mark.parametrize(
    "frozen",
    [
        LISTS | {"no_repeat_ngram_size": 1, "repetition_penalty": 1.2},
        {"do_sample": 1, "top_k": 0, "top_p": 0.9, "seed": 5, "num_return_sequences": 2},
    ],
    ids=["logits processors", "sampling"],
)
@pytest.mark.oldest
def test_frozen_parameters_act_like_given_ones(baked, frozen):
    """The runtime folds these at load time, and so runs another graph."""
    frozen = frozen | {"max_new_tokens": 12}
    found = baked(defaults=frozen, expose="none").run(TEXTS)
    assert found == baked().run(TEXTS, **frozen)


def test_apply_template_leaves_the_prefix_out(baked, oracle):
    rows = baked(preset="short", expose="all").run(TEXTS, apply_template=0)
    assert [row[0].input_ids for row in rows] == oracle.tokenizer(TEXTS).input_ids


def test_only_the_callers_text_is_cut(baked, oracle):
    bundle, text = baked(preset="short", expose="all"), PROSE[0]
    whole = oracle.tokenizer(PRESET["prefix"] + text).input_ids
    fixed = len(oracle.tokenizer(PRESET["prefix"].strip()).input_ids)
    for limit in (fixed, fixed + 1, len(whole) - 1, len(whole), 2**63 - 1):
        ((result,),) = bundle.run(text, max_input_length=limit)
        assert result.input_ids == [*whole[:-1][: limit - 1], EOS]
        assert result.truncated == (limit < len(whole))
    with pytest.raises(onnxbake.InputError, match="max_input_length must leave room"):
        bundle.run(text, max_input_length=fixed - 1)


def test_input_is_cut_at_the_tokenizers_limit(bundle, oracle):
    texts = [" ".join(PROSE), "short"]
    rows = bundle.run(texts, max_new_tokens=5)
    assert [row[0].input_ids for row in rows] == oracle.tokenizer(texts, truncation=True).input_ids
    assert [row[0].truncated for row in rows] == [True, False]


def test_settings_stack_from_checkpoint_to_preset_to_user(folder, tmp_path):
    own = {"max_new_tokens": 30, "num_beams": 2, "top_k": 7, "min_length": 3, "typical_p": 0.5}
    edit_json(folder / "generation_config.json", **own, repetition_penalty=1.2, epsilon_cutoff=0)
    edit_json(folder / "tokenizer_config.json", truncation_side="left")
    chosen = {"num_beams": 5, "min_new_tokens": 1, "top_k": None, "typical_p": None}
    path = onnxbake.bake(folder, tmp_path / "b.onnx", preset="short", prefix="a ", defaults=chosen)
    bundle = onnxbake.Bundle(path)
    defaults = bundle.metadata["defaults"]
    expected = {"num_beams": 5, "max_length": 12, "min_new_tokens": 1, "top_k": 50}
    assert (expected | {"repetition_penalty": 1.2}).items() <= defaults.items()
    assert not {"max_new_tokens", "min_length"} & set(defaults)

    ((whole,), (prefix,)) = bundle.run([PROSE[0], ""])
    ((cut,),) = bundle.run(PROSE[0], max_input_length=len(prefix.input_ids) + 3)
    assert cut.input_ids == prefix.input_ids[:-1] + whole.input_ids[-4:]


@pytest.fixture(scope="module")
def fine_tune(shelf, tmp_path_factory):
    """As fine-tuning tools and Qwen save one: the whole context as its limit, and several EOS."""
    folder = shutil.copytree(shelf.checkpoint("qwen3"), tmp_path_factory.mktemp("own") / "tuned")
    edit_json(folder / "config.json", max_position_embeddings=131072)
    eos = [shelf.oracle("qwen3").tokenizer.eos_token_id, *range(4, 600, 9)]
    edit_json(folder / "generation_config.json", max_length=131072, eos_token_id=eos)
    return folder


def test_the_checkpoints_own_length_is_a_ceiling(fine_tune, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORK", 1024)  # So that a few hundred steps reach it.
    monkeypatch.setattr(ContribEngine, "max_new_tokens", 300)
    monkeypatch.setattr(LoopEngine, "max_new_tokens", 1024)
    bundle = onnxbake.Bundle(onnxbake.bake(fine_tune, tmp_path / "b.onnx", search=engine))
    assert outcomes(bundle.run(TEXTS[:4])) == Oracle(fine_tune).expected(TEXTS[:4])
    ((endless,),) = bundle.run("a", eos_token_id=[])
    assert len(endless.output_ids) == {"contrib": 300, "loop": 1024}[engine]

    # Rows that really run past the limit on work are refused, and never cut to fit their batch.
    for parameters in ({"top_k": 1, "num_return_sequences": 4}, {"max_new_tokens": 1025}):
        with pytest.raises(onnxbake.InputError, match="rows x beams x new tokens"):
            bundle.run("a", eos_token_id=[], **parameters)


def test_beams_work_by_default_on_a_checkpoint_that_samples(fine_tune, tmp_path):
    folder, stages = shutil.copytree(fine_tune, tmp_path / "sampling"), []
    edit_json(folder / "generation_config.json", do_sample=True, temperature=0.7, top_p=0.8)
    bundle = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / "b.onnx", progress=stages.append))
    assert "Choosing --search loop, since contrib has no beam search with several" in str(stages)
    expected = Oracle(folder).expected(TEXTS, num_beams=4, do_sample=False, max_new_tokens=9)
    assert outcomes(bundle.run(TEXTS, num_beams=4, max_new_tokens=9)) == expected
