"""`--tokenizer extensions`."""

import subprocess
import sys

import onnx
import pytest
import transformers

import onnxbake
from tests.support import ROOT
from tests.support.checkpoints.trained import qwen2
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle

pytestmark = pytest.mark.filterwarnings("ignore:onnxruntime-extensions differs")

# In a process of its own, since the library's known faults kill it.
EDGE_CASES = """
import sys, onnxbake
from tests.support.inputs.texts import TEXTS, generated_texts
bundle = onnxbake.Bundle(sys.argv[1])
every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000, 7)]))
edges = [[], [""], ["", "a", ""], ["\\0"], [every[:9999], every[9999:]]]
for batch in [*edges, TEXTS, generated_texts(1000)]:
    if bundle.metadata["task"] == "tokenize":
        assert len(bundle.tokenize(batch)) == len(batch)
    else:
        few = [text[:40] for text in batch[:8]]
        assert len(bundle.run(few, max_new_tokens=2)) == len(few)
if bundle.metadata["task"] == "generate":
    for token in (1, 32000, 32127):  # No text at all, a sentinel, and an id with no token.
        assert bundle.generate(["a", ""], forced_bos_token_id=token, max_new_tokens=1) == ["", ""]
"""


def survives_edge_cases(path):
    command = [sys.executable, "-c", EDGE_CASES, path]
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def test_t5_small_bakes_reports_differences_and_runs(tmp_path):
    model, path = "google-t5/t5-small", tmp_path / "t5.onnx"
    with pytest.warns(UserWarning, match=r"(?s)differs from transformers on \d+ of.*<extra_id_"):
        onnxbake.bake(model, path, tokenizer="extensions", prefix="translate English to German: ")
    nodes = onnx.load(path).graph.node
    inner = [node for outer in nodes for item in outer.attribute for node in item.g.node]
    assert [n.op_type for n in inner if n.domain == "ai.onnx.contrib"] == ["SentencepieceTokenizer"]

    oracle, bundle = Oracle(model), onnxbake.Bundle(path)
    prompts = [f"translate English to German: {text}" for text in PROSE[:3]]
    expected = [oracle.generate(prompt, max_new_tokens=12)[0][1] for prompt in prompts]
    assert bundle.generate(PROSE[:3], max_new_tokens=12) == expected
    assert survives_edge_cases(path)
    path.unlink()


def test_byte_level_bpe(tmp_path):
    model, path = "openai-community/gpt2", tmp_path / "gpt2.onnx"
    bundle = onnxbake.Bundle(onnxbake.bake(model, path, task="tokenize", tokenizer="extensions"))
    texts = [*PROSE[:40], "", "a<|endoftext|>b"]
    assert (
        bundle.tokenize(texts) == transformers.AutoTokenizer.from_pretrained(model)(texts).input_ids
    )
    assert bundle.tokenize("before\0 after") == bundle.tokenize("before after")
    assert survives_edge_cases(path)


def test_a_byte_outside_the_vocabulary_is_dropped(tmp_path):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    path = onnxbake.bake(model, tmp_path / "b.onnx", task="tokenize", tokenizer="extensions")
    expected = transformers.AutoTokenizer.from_pretrained(model)("a\x06b").input_ids
    assert onnxbake.Bundle(path).tokenize("a\x06b") == expected


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    qwen2(tmp_path)
    path = onnxbake.bake(tmp_path, tmp_path / "b.onnx", task="tokenize", tokenizer="extensions")
    monkeypatch.setitem(sys.modules, "onnxruntime_extensions", None)
    with pytest.raises(onnxbake.BundleError, match="pip install onnxruntime-extensions"):
        onnxbake.Bundle(path)


def test_wordpiece_is_refused(tmp_path):
    with pytest.raises(onnxbake.BakeError, match="has neither: use --tokenizer graph"):
        onnxbake.bake(
            "deepset/bert-base-cased-squad2",
            tmp_path / "b.onnx",
            task="tokenize",
            tokenizer="extensions",
        )
