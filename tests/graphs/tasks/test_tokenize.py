"""`--task tokenize`, and the check of the tokenizer in every bake."""

import json
import os
import subprocess
import sys

import onnx
import pytest
import transformers

import onnxbake
from onnxbake.builders.tasks.comparison import Sample
from onnxbake.builders.tasks.registry import TASKS
from onnxbake.builders.tokenizers import source
from onnxbake.builders.verify import verifier_for
from onnxbake.graphs.tokenizer import decoders, pre_tokenizers
from tests.support.checkpoints.tiny import edit_json
from tests.support.inputs.texts import TEXTS

GPT2 = "openai-community/gpt2"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Baked with an empty cache, which then shows what was downloaded."""
    folder = tmp_path_factory.mktemp("tokenize")
    command = [sys.executable, "-m", "onnxbake.scripts.cli", "build", GPT2, "--task", "tokenize"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(folder / "cache"))
        subprocess.run([*command, "--io", "bytes", "-o", folder / "gpt2.onnx"], check=True)
    return folder / "gpt2.onnx"


@pytest.fixture(scope="module")
def reference():
    return transformers.AutoTokenizer.from_pretrained(GPT2)


def test_ids_with_no_truncation(path, reference):
    bundle, texts = onnxbake.Bundle(path), [*TEXTS, "", " ".join(TEXTS) * 3]
    assert bundle.tokenize(texts) == reference(texts).input_ids
    assert bundle.tokenize("hello") == reference("hello").input_ids
    assert bundle.tokenize([]) == []
    with pytest.raises(onnxbake.BundleError, match=r"call Bundle\.tokenize"):
        bundle.generate("hello")
    with pytest.raises(onnxbake.InputError, match="16 KiB in a run"):
        bundle.tokenize("a" * 20_000)


def test_runs_with_many_entries_stay_within_memory(path):
    code = f"""
import resource, onnxbake
onnxbake.calling.batch_rule.split = lambda lengths, _: [range(len(lengths))]  # One batch.
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
bundle = onnxbake.Bundle({str(path)!r}, threads=1)
for text in (("-" * 79 + "\\n") * 6000, "-" * 2**19, ["a"] * 999 + ["a " * 50_000]):
    try:
        print(len(bundle.tokenize(text)))
    except onnxbake.InputError as error:
        print(error)
"""
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, env=one_thread)
    rulers, run, padding = printed.splitlines()
    assert rulers == "18000" and "16 KiB in a run" in run and "at most 64 MiB" in padding


def test_a_vocabulary_with_no_class_is_named(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\na\n")
    with pytest.raises(onnxbake.BakeError, match="does not say which tokenizer"):
        onnxbake.bake(tmp_path, tmp_path / "b.onnx", task="tokenize")


def test_no_weights_are_downloaded(path):
    fetched = {file.suffix for file in (path.parent / "cache").glob("*/snapshots/*/*")}
    assert fetched == {".json", ".txt"}


def test_the_file_is_small_and_of_numeric_standard_operators(path):
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    types = {tensor.data_type for tensor in model.graph.initializer}
    assert not types & {onnx.TensorProto.STRING, onnx.TensorProto.DOUBLE}
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == [
        "text_utf8",
        "input_ids",
    ]
    assert path.stat().st_size < 5e6


def test_the_commands_serve_it(cli, path, reference):
    code, output, _ = cli("run", path, "Hello 😀", "again")
    assert (code, [json.loads(line) for line in output.splitlines()]) == (
        0,
        reference(["Hello 😀", "again"]).input_ids,
    )
    assert cli("run", path, "Hello", "--num-beams", 2)[0] == 1
    assert cli("verify", path, "Hello")[:2] == (0, "1 of 1 results equal transformers (tokens).\n")
    call = cli("inspect", path, "--call")[1]
    printed = subprocess.check_output([sys.executable, "-c", call], text=True)
    assert json.loads(printed) == reference(TASKS["tokenize"].example["text"]).input_ids


def test_verify_does_not_share_the_bakes_reading(shelf, tmp_path, monkeypatch):
    """This bake forgets the source language, so its last token is the default language's."""
    monkeypatch.setattr(source, "set_source_language", lambda *_: None)
    folder, options = shelf.checkpoint("mbart"), {"task": "tokenize", "source_lang": "de_DE"}
    bundle = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / "b.onnx", **options), threads=1)
    (comparison,) = verifier_for(bundle, str(folder)).compare([Sample("a boat")])
    german = transformers.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids("de_DE")
    assert comparison.differences[0].endswith(f"{[*bundle.tokenize('a boat')[:-1], german]}")


def test_options_of_generation_are_refused(folder, tmp_path):
    with pytest.raises(onnxbake.BakeError, match="has no use for --prefix"):
        onnxbake.bake(folder, tmp_path / "b.onnx", task="tokenize", prefix="a")


@pytest.mark.parametrize("steps", [pre_tokenizers.PRE_TOKENIZERS, decoders.DECODERS], ids=len)
def test_a_wrongly_compiled_step_fails_the_bake(folder, tmp_path, monkeypatch, steps):
    monkeypatch.setitem(steps, "Metaspace", lambda stream, *_: stream)
    with pytest.raises(onnxbake.BakeError, match=r"differs from transformers on \d+ of"):
        onnxbake.bake(folder, tmp_path / "b.onnx")
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("variant", "settings"),
    [
        ("t5", {"tokenizer_class": "MT5Tokenizer"}),
        ("llama2", {"tokenizer_class": "LLaMATokenizer"}),
        ("qwen2", {"auto_map": {"AutoTokenizer": ["tokenization_qwen.Qwen2Tokenizer", None]}}),
    ],
)
@pytest.mark.filterwarnings("ignore:the auto_map in tokenizer_config.json")
def test_a_former_name_or_a_copy_of_a_class_is_baked(shelf, tmp_path, variant, settings):
    shelf.oracle(variant).tokenizer.save_pretrained(tmp_path)
    shelf.oracle(variant).model.config.save_pretrained(tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", **settings)
    bundle = onnxbake.Bundle(onnxbake.bake(tmp_path, tmp_path / "b.onnx", task="tokenize"))
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=False)
    assert bundle.tokenize("The bus was late.") == theirs("The bus was late.").input_ids
