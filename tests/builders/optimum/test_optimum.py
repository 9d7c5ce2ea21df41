"""Bundles give the tokens that Optimum gives for the same export, for each text alone."""

import functools
import json
import shutil
import tempfile

import onnx
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import onnxbake
from onnxbake.builders.verify import verifier_for
from tests.builders.test_verify import differences
from tests.support.checkpoints.exports import (
    EOS,
    POSITIONS,
    PROMPTS,
    SMALL,
    add_q4f16,
    export,
    make_model,
)
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.oracle import Oracle
from tests.support.oracle import outcomes as all_outcomes

pytestmark = [pytest.mark.optimum, pytest.mark.filterwarnings("ignore")]

BUNDLE = "bundle.onnx"
GREEDY = {"max_new_tokens": 8}
BEAMS = {"max_new_tokens": 6, "num_beams": 3}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def make(kind, **options):
        folder = tmp_path_factory.mktemp(kind)
        return export(make_model(folder / "own", kind), folder / "my expört", **options)

    return make


@pytest.fixture
def bake(engine, tmp_path):
    def run(folder, **options):
        path = bake_untried(folder, tmp_path / BUNDLE, search=engine, **SMALL, **options)
        return onnxbake.Bundle(path, threads=1)

    return run


class Optimum:
    """The oracle: Optimum's own `generate` on an export."""

    def __init__(self, folder, tolerance=1e-4, **options):
        import onnxruntime
        from optimum.onnxruntime import ORTModelForCausalLM, ORTModelForSeq2SeqLM

        self.has_encoder = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
        kind = ORTModelForSeq2SeqLM if self.has_encoder else ORTModelForCausalLM
        session = onnxruntime.SessionOptions()
        session.intra_op_num_threads = 1
        # ONNX Runtime 1.23 cannot load the fp16 export with its fusions on.
        session.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.model = kind.from_pretrained(folder, session_options=session, **options)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.settings = {"return_dict_in_generate": True, "output_scores": True}
        self.settings["use_cache"], self.tolerance = options.get("use_cache", True), tolerance

    def generate(self, text, **parameters):
        ids = self.tokenizer(text, return_tensors="pt").input_ids
        mask, start = torch.ones_like(ids), 1 if self.has_encoder else ids.shape[1]
        found = self.model.generate(ids, attention_mask=mask, **self.settings, **parameters)
        score = found.get("sequences_scores", torch.zeros(1)).item()
        return found.sequences[0, start:].tolist(), pytest.approx(score, abs=self.tolerance)

    def generate_favouring(self, text, tokens, **parameters):
        """A tie within the tolerance goes to `tokens`, as fp16 rounds differently in each graph."""
        favoured = iter(tokens)

        def favour(_history, scores):
            scores[0, next(favoured, EOS)] += self.tolerance
            return scores

        return self.generate(text, logits_processor=[favour], **parameters)


def outcomes(bundle, texts, **parameters):
    return [(row[0].output_ids, row[0].score) for row in bundle.run(texts, **parameters)]


def assert_agree(bundle, optimum, searches=(GREEDY, BEAMS)):
    for parameters in searches:
        expected = [optimum.generate(text, **parameters) for text in PROMPTS]
        assert len({tuple(ids) for ids, _ in expected}) > len(PROMPTS) / 2
        assert outcomes(bundle, PROMPTS, **parameters) == expected
        assert outcomes(bundle, PROMPTS[-1:], **parameters) == expected[-1:]


def assert_reaches_the_last_position(bundle, optimum):
    """The short text goes on long after the other has ended, so the cache outgrows the model."""
    texts = [PROMPTS[2], PROMPTS[0]]
    expected = [optimum.generate(text, max_length=POSITIONS, eos_token_id=None) for text in texts]
    assert len(expected[1][0]) > POSITIONS - 5
    assert outcomes(bundle, texts, eos_token_id=[-1]) == expected


def weight_bytes(path):
    """Return the total size of the fp32 matrices in a bundle."""
    tensors = onnx.load(path).graph.initializer
    return sum(
        len(t.raw_data) for t in tensors if t.name.startswith("weight_") and len(t.dims) == 2
    )


def without(folder, copy, *files):
    return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(*files))


@pytest.mark.parametrize(
    ("dropped", "options"),
    [
        (["decoder_model.onnx", "*with_past*"], {"use_merged": True}),
        (["*merged*"], {"use_merged": False}),
        (["*merged*", "*with_past*"], {"use_merged": False, "use_cache": False}),
    ],
    ids=["merged", "split", "cacheless"],
)
def test_t5(exported, bake, tmp_path, dropped, options):
    source = exported("t5", opset=14)
    folder = without(source, tmp_path / "export", *dropped)
    bundle = bake(folder)
    assert_agree(bundle, Optimum(folder, **options))
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(source.parent / "own")
    assert weight_bytes(tmp_path / BUNDLE) == sum(
        x.nbytes for x in model.parameters() if x.ndim == 2
    )
    assert max(matmul_depths(onnx.load(tmp_path / BUNDLE).graph)) == 1


@pytest.mark.parametrize(
    ("kind", "options", "dropped"),
    [
        ("t5", {"opset": 14}, []),
        ("t5", {"opset": 14}, ["*merged*", "*with_past*"]),
        ("qwen2", {}, []),
    ],
)
def test_an_export_streams(exported, tmp_path, kind, options, dropped):
    folder = without(exported(kind, **options), tmp_path / "export", *dropped)
    path = bake_untried(folder, tmp_path / BUNDLE, features="stream", **SMALL)
    bundle, length = onnxbake.Bundle(path, threads=1), GREEDY | {"eos_token_id": [-1]}
    stream = bundle.stream(PROMPTS[0], chunk_tokens=3, **length)
    ((whole,),) = bundle.run(PROMPTS[0], **length)
    assert ("".join(stream), stream.result) == (whole.output, whole)


def matmul_depths(graph, depth=0):
    """Yield, for each matmul with a weight, how many subgraphs deep it is."""
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1].startswith("weight_"):
            yield depth
        for attribute in node.attribute:
            yield from matmul_depths(attribute.g, depth + 1)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("qwen2", {}),
        ("qwen2", {"position_ids": False}),
        ("gpt2", {"position_ids": False, "merged": True}),
        ("gpt2", {"cache": False}),
    ],
    ids=str,
)
def test_decoder_only(exported, bake, kind, options):
    folder = exported(kind, **options)
    (path,) = folder.glob("*.onnx")
    inputs = [value.name for value in onnx.load(path).graph.input]
    assert ("position_ids" in inputs) == options.get("position_ids", True)
    bundle, optimum = bake(folder), Optimum(folder, use_cache=options.get("cache", True))
    assert_agree(bundle, optimum)
    assert_reaches_the_last_position(bundle, optimum)


def test_q4f16_keeps_its_weights_and_caches(exported, bake, tmp_path):
    folder = shutil.copytree(exported("qwen2"), tmp_path / "export")
    add_q4f16(folder)
    graph = onnx.load(folder / "onnx/model_q4f16.onnx").graph
    assert graph.input[-1].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    bundle = bake(folder, variant="q4f16")
    (folder / "model.onnx").unlink()
    optimum = Optimum(folder, tolerance=1e-2, file_name="model_q4f16.onnx")
    for text, found in zip(PROMPTS, outcomes(bundle, PROMPTS, **GREEDY), strict=True):
        assert found == optimum.generate_favouring(text, found[0], **GREEDY)
    assert_agree(bundle, optimum, searches=[BEAMS])
    assert (bundle.metadata["variant"], bundle.metadata["precision"]) == ("q4f16", "int4")
    kept = {tensor.raw_data for tensor in onnx.load(tmp_path / BUNDLE).graph.initializer}
    packed = {tensor.raw_data for tensor in graph.initializer if tensor.data_type == tensor.UINT8}
    assert packed and packed <= kept


def test_rows_that_share_a_scale_are_refused(exported, bake, tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    source = exported("t5", opset=14)
    folder = without(source, tmp_path / "export", "*.onnx")
    for name in ("encoder_model", "decoder_model", "decoder_with_past_model"):
        quantize_dynamic(source / f"{name}.onnx", folder / f"{name}_int8.onnx", reduce_range=True)
    bundle, optimum = bake(folder), Optimum(folder, use_merged=False)
    assert bundle.metadata["precision"] == "int8"
    with pytest.raises(onnxbake.InputError, match=r"DynamicQuantizeLinear .* one text at a time"):
        bundle.run(PROMPTS)
    for text in PROMPTS:
        assert outcomes(bundle, [text], **GREEDY) == [optimum.generate(text, **GREEDY)]


@pytest.mark.parametrize("kind", ["opt", "blenderbot-small"])
def test_an_architecture_with_no_family(exported, bake, kind, tmp_path, monkeypatch):
    folder = exported(kind)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    bundle, optimum = bake(folder.parent / "own"), Optimum(folder)
    assert not list(scratch.glob("onnxbake*"))
    assert_agree(bundle, optimum)
    assert_reaches_the_last_position(bundle, optimum)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 3}, "lack model.decoder.layers.2"),
        ({"model_type": "novel"}, "Optimum cannot export the architecture OPTForCausalLM"),
    ],
)
def test_what_optimum_cannot_export(tmp_path, changes, message):
    edit_json(make_model(tmp_path, "opt") / "config.json", **changes)
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(tmp_path, tmp_path / "bundle.onnx")


def saved_by_transformers_5(folder, dropped, **keys):
    config = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in config.items() if key not in dropped}
    (folder / "config.json").write_text(
        json.dumps(config | keys | {"transformers_version": "5.2.0"})
    )


def test_a_tokenizer_of_transformers_5_is_read(tmp_path):
    folder = make_model(tmp_path / "opt", "opt")
    expected = Oracle(folder).tokenizer(PROMPTS).input_ids
    newer = {"tokenizer_class": "TokenizersBackend", "extra_special_tokens": ["<|x|>"]}
    edit_json(folder / "tokenizer_config.json", backend="tokenizers", **newer)
    bundle = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / BUNDLE, task="tokenize"))
    assert bundle.tokenize(PROMPTS) == expected
    assert len(bundle.tokenize("<|x|>")) == 1
    assert differences(bundle) == []


def test_a_config_of_transformers_5_keeps_its_rope(tmp_path):
    folder = make_model(tmp_path / "neox", "gpt_neox")
    expected = Oracle(folder).expected(PROMPTS, **GREEDY)
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 3, "partial_rotary_factor": 0.5}
    old_keys = ["rotary_emb_base", "rope_theta", "rotary_pct", "partial_rotary_factor"]
    saved_by_transformers_5(folder, [*old_keys, "rope_scaling"], rope_parameters=rope)
    assert Oracle(folder).expected(PROMPTS, **GREEDY) != expected
    bundle = onnxbake.Bundle(bake_untried(folder, tmp_path / BUNDLE, **SMALL))
    assert all_outcomes(bundle.run(PROMPTS, **GREEDY)) == expected
    assert "translated its config" in verifier_for(bundle).caveats()[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"new_gate": False}, "transformers 5 saved new_gate in config.json"),
        ({"rope_parameters": {"full_attention": {"rope_theta": 3}}}, "saved rope_parameters"),
        ({"rope_parameters": {"rope_theta": 3}}, "saved rope_theta"),
        ({"num_hidden_layers": 1}, "would leave out model.decoder.layers.1"),
    ],
)
def test_what_only_transformers_5_can_read_is_refused(tmp_path, keys, message):
    saved_by_transformers_5(make_model(tmp_path, "opt"), [], **keys)
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(tmp_path, tmp_path / BUNDLE)


@pytest.mark.parametrize(
    ("factor", "message"), [(2, "does not load .* as it is saved"), (torch.nan, "holds NaN")]
)
def test_a_head_that_is_not_tied_as_the_config_says_or_not_finite(tmp_path, factor, message):
    file = make_model(tmp_path, "opt") / "model.safetensors"
    weights = load_file(file)
    weights["lm_head.weight"] = weights["model.decoder.embed_tokens.weight"] * 2
    weights["model.decoder.embed_tokens.weight"] *= factor / 2
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(tmp_path, tmp_path / BUNDLE)
