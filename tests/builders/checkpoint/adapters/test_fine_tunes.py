"""A base and its adapter, baked whole for each task, and verified against peft."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
import transformers

import onnxbake
from onnxbake.builders.bake import checkpoint_to_bake, task_to_bake
from onnxbake.builders.checkpoint.adapters.model_config import tuned_config
from onnxbake.builders.checkpoint.adapters.settings import PeftSettings
from onnxbake.builders.checkpoint.config import label_names
from onnxbake.builders.checkpoint.weight_files import open_weights
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.comparison import Sample
from onnxbake.builders.tasks.peft_oracle import tuned_by_peft
from onnxbake.builders.verify import verifier_for
from tests.builders.test_verify import differences
from tests.support.checkpoints.adapters import CAUSAL, SEQ2SEQ, load_base, merged, save_adapter
from tests.support.checkpoints.exports import PROMPTS, make_model
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import LABELS, TOKEN_LABELS, write_modules
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle, outcomes

SMALL = {"expose": "none", "io": "bytes", "search": "loop", "defaults": {"max_new_tokens": 8}}
SEQUENCES, TOKENS = "AutoModelForSequenceClassification", "AutoModelForTokenClassification"
IN_BLOCKS = r".*\.\d\..*(query|dense|lin\d?)"
HEADS = {
    "text-classification": (SEQUENCES, "SEQ_CLS", LABELS),
    "rerank": (SEQUENCES, "SEQ_CLS", ["LABEL_0"]),
    "token-classification": (TOKENS, "TOKEN_CLS", TOKEN_LABELS),
    "question-answering": ("AutoModelForQuestionAnswering", "QUESTION_ANS", ["start", "end"]),
}


def opened(model, folder, **options):
    for source in filter(None, (model, options.get("adapter"), options.get("tokenizer_from"))):
        if source != folder and not (folder / source.name).exists():
            (folder / source.name).symlink_to(source)  # `verify` looks for it beside the bundle.
    return onnxbake.Bundle(bake_untried(model, folder / "b.onnx", **options), threads=1)


def differences_on_a_short_text(bundle):
    """Some tiny models have too few positions for the texts that `verify` has built in."""
    comparisons = list(verifier_for(bundle).compare([Sample("Who?", "It is in the café.")]))
    assert comparisons
    return [difference for each in comparisons for difference in each.differences]


def found(model, **options):
    return checkpoint_to_bake(Options(model, "unused.onnx", **options))


def train_head(base, folder, task, saves_config=True, **lora):
    kind, task_type, labels = HEADS[task]
    model = load_base(base, kind, id2label=dict(enumerate(labels)), ignore_mismatched_sizes=True)
    save_adapter(model, folder, **{"task_type": task_type, "target_modules": IN_BLOCKS} | lora)
    if saves_config:
        model.config.save_pretrained(folder)


def test_an_adapter_brings_its_tokens_template_and_generation_config(shelf, tmp_path):
    base, adapter, whole = shelf.checkpoint("qwen2"), tmp_path / "adapter", tmp_path / "whole"
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    added = tokenizer.add_tokens(["<ticket>", "<reply>"], special_tokens=True)
    tokenizer.chat_template = "<ticket>{{ messages[-1].content }}<reply>"
    model = load_base(base, CAUSAL, added)
    save_adapter(model, adapter, modules_to_save=["embed_tokens", "lm_head"], use_dora=True)
    merged(load_base(base, CAUSAL, added), adapter).save_pretrained(whole)
    model.generation_config.repetition_penalty = 1.7
    for folder in (adapter, whole):
        tokenizer.save_pretrained(folder)
        model.generation_config.save_pretrained(folder)

    bundle = opened(adapter, tmp_path, **SMALL)
    results = bundle.run(PROSE[:4])
    assert outcomes(results) == Oracle(whole).expected(PROSE[:4], max_new_tokens=8)
    assert results[0][0].input_ids[0] == len(tokenizer) - 2
    assert bundle.metadata["defaults"]["repetition_penalty"] == pytest.approx(1.7)
    assert {key: bundle.metadata[key] for key in ("model", "adapter", "base")} == {
        "model": adapter.name,
        "adapter": {"model": adapter.name, "revision": None},
        "base": {"model": base.name, "revision": None},
    }
    assert differences(bundle) == []
    assert differences(bundle, whole) == []
    edit_json(adapter / "adapter_config.json", lora_alpha=60)
    assert differences(bundle)


def test_a_classifier_on_an_embedding_model(shelf, tmp_path):
    base, adapter = shelf.encoder("bert", "embed"), tmp_path / "adapter"
    train_head(base, adapter, "text-classification", bias="all")
    bundle = opened(base, tmp_path, adapter=adapter)
    assert (bundle.metadata["task"], bundle.metadata["labels"]) == ("text-classification", LABELS)
    assert differences(bundle) == []
    assert differences(bundle, shutil.copytree(base, tmp_path / "moved")) == []


@pytest.mark.parametrize("task", HEADS)
@pytest.mark.parametrize("of_base", ["embed", "token-classification"])
def test_the_default_task_and_the_labels_follow_the_adapters_head(shelf, tmp_path, task, of_base):
    train_head(shelf.encoder("distilbert", of_base), tmp_path, task, saves_config=False)
    checkpoint, labels = found(tmp_path), HEADS[task][2]
    assert task_to_bake(checkpoint, None).name == task
    if task == of_base:
        assert label_names(checkpoint.json("config.json")) == labels
    elif task.endswith("classification"):
        assert label_names(checkpoint.json("config.json"))[-1] == f"LABEL_{len(labels) - 1}"
        with pytest.warns(UserWarning, match="records no labels .*model.config.save_pretrained"):
            open_weights(checkpoint)


@pytest.mark.filterwarnings("error:an adapter records no labels")
def test_unnamed_labels_in_a_saved_config_need_no_warning(shelf, tmp_path):
    train_head(shelf.encoder("distilbert", "embed"), tmp_path, "text-classification")
    edit_json(tmp_path / "config.json", id2label=None, num_labels=len(LABELS))
    open_weights(found(tmp_path))


def test_a_lora_on_a_pooler_that_the_base_lacks_matters_only_if_it_is_read(shelf, tmp_path):
    base = shelf.encoder("bert", "token-classification")
    save_adapter(load_base(base, "AutoModel"), tmp_path / "embeds", target_modules=["dense"])
    assert not any("pooler" in name for name in open_weights(found(tmp_path / "embeds")))
    train_head(base, tmp_path / "classifies", "text-classification", target_modules=["dense"])
    with pytest.raises(onnxbake.BakeError, match=r"missing: pooler.dense.weight.*modules_to_save"):
        opened(tmp_path / "classifies", tmp_path)


def test_a_bundle_with_a_lora_on_tied_embeddings_is_the_trained_model(shelf, tmp_path):
    base = load_base(shelf.checkpoint("qwen2"), CAUSAL)
    trained = save_adapter(base, tmp_path / "adapter", target_modules=["embed_tokens"])
    bundle = opened(tmp_path / "adapter", tmp_path, **SMALL)
    for (result,) in bundle.run(PROSE[:3]):
        ids = trained.generate(input_ids=torch.tensor([result.input_ids]), max_new_tokens=8)
        assert result.input_ids + result.output_ids == ids[0].tolist()
    assert differences(bundle) == []


def test_the_text_model_of_a_multimodal_base_stands_for_the_base():
    text = {"model_type": "qwen3_5_text", "vocab_size": 9}
    base = {"model_type": "qwen3_5", "text_config": text}
    base["architectures"] = ["Qwen3_5ForConditionalGeneration"]
    mapping = {"base_model_class": "Qwen3_5ForCausalLM", "parent_library": "transformers.models.q"}
    for own in (None, text | {"quantization_config": {"load_in_4bit": True}}):
        assert tuned_config(base, own, PeftSettings({"auto_mapping": mapping}), []) == base


def test_an_adapter_for_features_embeds_even_on_a_base_that_generates(shelf, tmp_path):
    model = load_base(shelf.checkpoint("qwen2"), "AutoModel")
    save_adapter(model, tmp_path, task_type="FEATURE_EXTRACTION")
    assert task_to_bake(found(tmp_path), None).name == "embed"


def test_a_head_that_does_not_fit_names_the_cure(shelf, tmp_path):
    base, adapter = shelf.encoder("bert", "token-classification"), tmp_path / "adapter"
    train_head(base, adapter, "text-classification", target_modules=["query"])
    with pytest.raises(onnxbake.BakeError, match=r"missing: pooler.dense.weight.*modules_to_save"):
        opened(adapter, tmp_path)
    edit_json(adapter / "config.json", id2label={"0": "yes", "1": "no"})
    with pytest.raises(onnxbake.BakeError, match=r"head has 3 labels, .* correct its id2label"):
        opened(adapter, tmp_path)
    train_head(base, unsaved := tmp_path / "unsaved", "rerank", task_type=None)
    with pytest.raises(onnxbake.BakeError, match="train it with a task_type, or name the head"):
        opened(unsaved, tmp_path)


def test_an_adapter_beside_a_whole_model_is_applied_once(shelf, tmp_path):
    base = shutil.copytree(shelf.checkpoint("qwen2"), tmp_path / "base")
    save_adapter(load_base(base, CAUSAL), base)
    edit_json(base / "adapter_config.json", base_model_name_or_path="/absent/base")
    expected = merged(load_base(shelf.checkpoint("qwen2"), CAUSAL), base).state_dict()
    name, checkpoint = "model.layers.0.self_attn.v_proj.weight", found(base)
    assert open_weights(checkpoint)[name].read() == pytest.approx(expected[name].numpy(), abs=1e-6)
    oracle = tuned_by_peft(checkpoint, "AutoModel")
    assert oracle.state_dict()[name.removeprefix("model.")].equal(expected[name])


def test_the_tokenizer_of_any_adapter_can_be_baked_without_its_base(shelf, tmp_path):
    transformers.AutoTokenizer.from_pretrained(shelf.checkpoint("gpt2")).save_pretrained(tmp_path)
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "IA3"}))
    assert found(tmp_path, task="tokenize").tokenizer_source.folder == tmp_path


def test_a_trainers_checkpoint_takes_its_tokenizer_from_another_model(shelf, tmp_path):
    source, trained = shelf.checkpoint("qwen2"), tmp_path / "checkpoint-500"
    load_base(source, CAUSAL).save_pretrained(trained)
    with pytest.raises(onnxbake.BakeError, match=r"has no tokenizer.json .* --tokenizer-from"):
        opened(trained, tmp_path)
    bundle = opened(trained, tmp_path, tokenizer_from=source, **SMALL)
    expected = shelf.oracle("qwen2").expected(PROSE[:3], max_new_tokens=8)
    assert outcomes(bundle.run(PROSE[:3])) == expected
    assert bundle.metadata["tokenizer_from"] == {"model": source.name, "revision": None}
    assert differences(bundle) == []


@pytest.mark.slow
@pytest.mark.parametrize("task", HEADS)
@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_each_head_on_a_bare_encoder(shelf, tmp_path, family, task):
    train_head(shelf.encoder(family, "embed"), tmp_path / "adapter", task)
    bundle = opened(tmp_path / "adapter", tmp_path)
    assert bundle.metadata["task"] == task
    assert differences_on_a_short_text(bundle) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "has_modules"), [("bert", False), ("qwen3", True), ("modernbert", True)]
)
def test_an_embedding_model(shelf, tmp_path, family, has_modules):
    base, adapter = shelf.encoder(family, "embed"), tmp_path / "adapter"
    lora = {"task_type": "FEATURE_EXTRACTION", "target_modules": "all-linear"}
    save_adapter(load_base(base, "AutoModel", added=2), adapter, **lora)
    if has_modules:
        write_modules(adapter, {"pooling_mode_max_tokens": 1})
    bundle = opened(adapter, tmp_path)
    assert bundle.metadata["pooling"] == ["max" if has_modules else "mean"]
    assert differences(bundle) == []


@pytest.mark.slow
@pytest.mark.parametrize("family", ["roberta", "modernbert"])
@pytest.mark.parametrize("task", ["text-classification", "embed"])
def test_a_base_that_was_saved_for_pretraining(shelf, tmp_path, family, task):
    source, base = shelf.encoder(family, "embed"), tmp_path / "base"
    load_base(source, "AutoModelForMaskedLM").save_pretrained(base)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(base)
    lora = {"target_modules": ["query", "Wqkv"], "bias": "all"}
    if task == "embed":
        model = load_base(base, "AutoModel")
        save_adapter(model, tmp_path / "adapter", task_type="FEATURE_EXTRACTION", **lora)
    else:
        train_head(base, tmp_path / "adapter", task, **lora)
    bundle = opened(tmp_path / "adapter", tmp_path)
    assert bundle.metadata["task"] == task
    assert differences(bundle) == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", [CAUSAL, "AutoModel"])
def test_a_decoder_embeds_whether_it_was_trained_with_its_head_or_not(shelf, tmp_path, kind):
    save_adapter(load_base(shelf.checkpoint("qwen3"), kind), tmp_path / "adapter")
    bundle = opened(tmp_path / "adapter", tmp_path, task="embed", pooling="lasttoken")
    assert differences_on_a_short_text(bundle) == []


@pytest.mark.slow
def test_an_adapter_that_sentence_transformers_saved(shelf, tmp_path):
    import peft
    import sentence_transformers

    model = sentence_transformers.SentenceTransformer(str(shelf.encoder("bert", "embed")))
    model.add_adapter(peft.LoraConfig(task_type="FEATURE_EXTRACTION", init_lora_weights=False))
    model.save(str(tmp_path / "adapter"), create_model_card=False)
    bundle = opened(tmp_path / "adapter", tmp_path)
    assert bundle.embed(PROSE[0]) == pytest.approx(model.encode(PROSE[0]), abs=1e-4)
    assert differences(bundle) == []


@pytest.mark.slow
@pytest.mark.parametrize("task", ["embed", "question-answering", "tokenize"])
def test_tokenizer_from_in_other_tasks(shelf, tmp_path, task):
    source = (
        shelf.reader("bert") if task == "question-answering" else shelf.encoder("bert", "embed")
    )
    without = shutil.ignore_patterns("vocab.txt", "tokenizer*")
    trained = shutil.copytree(source, tmp_path / "checkpoint-500", ignore=without)
    assert differences(opened(trained, tmp_path, task=task, tokenizer_from=source)) == []


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("variant", ["t5", "bart", "marian", "gpt2", "llama"])
def test_a_bundle_equals_that_of_the_merged_model(shelf, tmp_path, variant, precision):
    base, adapter = shelf.checkpoint(variant), tmp_path / "adapter"
    kind = CAUSAL if variant in ("gpt2", "llama") else SEQ2SEQ
    lora = {"target_modules": "all-linear", "modules_to_save": ["lm_head"]}
    save_adapter(load_base(base, kind, added=2), adapter, strength=0.03, **lora)
    model = merged(load_base(base, kind, added=2), adapter)
    model.config.tie_word_embeddings = variant != "llama"  # BART's inputs must stay tied.
    model.save_pretrained(whole := shutil.copytree(base, tmp_path / "whole"))
    options = SMALL | {"precision": precision}
    bundle, expected = opened(adapter, tmp_path, **options), opened(whole, whole, **options)
    assert bundle.generate(PROSE[:6]) == expected.generate(PROSE[:6])
    assert differences(bundle) == []


@pytest.mark.optimum
def test_an_architecture_that_optimum_exports(tmp_path):
    base, adapter = make_model(tmp_path / "base", "opt"), tmp_path / "adapter"
    save_adapter(load_base(base, CAUSAL, added=2), adapter, modules_to_save=["lm_head"])
    bundle = opened(adapter, tmp_path, **SMALL)
    assert differences_on_a_short_text(bundle) == []
    untuned = Oracle(base).expected(PROMPTS, max_new_tokens=8)
    assert outcomes(bundle.run(PROMPTS)) != untuned


@pytest.mark.slow
def test_a_bake_needs_neither_torch_nor_peft(shelf, tmp_path):
    train_head(shelf.encoder("bert", "embed"), tmp_path / "adapter", "text-classification")
    script = (
        "import sys; sys.modules.update(torch=None, peft=None); import onnxbake;"
        " print(onnxbake.Bundle(onnxbake.bake('adapter', 'b.onnx')).metadata['task'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=300)
    assert printed.strip() == b"text-classification"


@pytest.mark.slow
def test_a_real_base_from_the_command_line(cli, tmp_path):
    adapter, bundle = tmp_path / "adapter", tmp_path / "b.onnx"
    lora = {"task_type": "CAUSAL_LM", "target_modules": "all-linear", "r": 16, "lora_alpha": 32}
    save_adapter(load_base("distilbert/distilgpt2", CAUSAL), adapter, strength=0.02, **lora)
    code, _, stages = cli("build", adapter, "-o", bundle, "--set", "max_new_tokens=16")
    assert (code, "to distilbert/distilgpt2" in stages) == (0, True)
    assert len(onnxbake.Bundle(bundle).metadata["base"]["revision"]) == 40
    moved = adapter.rename(tmp_path / "moved")
    code, report, _ = cli("verify", bundle, *PROSE[:3], "--adapter", moved)
    assert (code, report.split(" (")[0]) == (0, "6 of 6 results equal transformers")
    assert cli("verify", bundle, *PROSE[:3], "--model", "distilbert/distilgpt2")[0] == 1
