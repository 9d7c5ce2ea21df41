"""Tiny ONNX exports: with Optimum, like those on the hub, or by hand with fused operators."""

import json
import shutil
from unittest import mock

import numpy as np
import onnx
import onnx.parser
import tokenizers
import torch
import transformers

VOCAB, POSITIONS, EOS = 320, 48, 0
PROMPTS = ["The", "Where is it", "The bus was late again, so I walked", "Hello, world.", "a"]
SMALL = {"io": "bytes", "expose": "max_length,max_new_tokens,num_beams,eos_token_id"}
"""Options that halve the time of a bake."""

_COMMON = {
    "vocab_size": VOCAB,
    "max_position_embeddings": POSITIONS,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "tie_word_embeddings": True,
    **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], EOS),
}
_OWN = {
    "qwen2": {"intermediate_size": 64, "num_key_value_heads": 2},
    "gpt2": {},
    "gpt_neox": {
        "intermediate_size": 64,
        "rotary_emb_base": 3,
        "rotary_pct": 0.5,
        "rope_scaling": {"rope_type": "linear", "factor": 2.0},
    },
    "opt": {"ffn_dim": 64, "word_embed_proj_dim": 64},
    "t5": {
        "d_kv": 16,
        "d_ff": 48,
        "num_layers": 2,
        "decoder_start_token_id": 1,
        "max_position_embeddings": None,
        "n_positions": 8,  # T5 may go beyond these.
    },
    "blenderbot-small": {
        **{f"{side}_ffn_dim": 64 for side in ("encoder", "decoder")},
        "decoder_layers": 2,
        "decoder_attention_heads": 4,
        "decoder_start_token_id": 1,
        "forced_eos_token_id": None,
    },
}


def make_model(folder, kind):
    """Save a random model, with weights so large that every token and position sways its output."""
    config = transformers.AutoConfig.for_model(kind, **_COMMON | _OWN[kind])
    auto = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    model = getattr(transformers, auto).from_config(config)
    torch.manual_seed(0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.ndim == 2:
                is_table = any(part in name for part in ("embed", "shared", "wte", "wpe"))
                weight.normal_(0, 0.25 if is_table or "q_proj" in name else 0.1)
                weight *= 3 if "DenseReluDense" in name else 1
            elif name.endswith("weight"):  # Mixed signs keep a tied head from echoing its input.
                weight.uniform_(0.5, 1.5).mul_(torch.randn_like(weight).sign())
    model.save_pretrained(folder)
    _write_tokenizer(folder)
    return folder


def export(checkpoint, folder, *, cache=True, position_ids=True, merged=False, opset=None):
    from optimum.exporters.onnx import main_export, model_configs

    config = transformers.AutoConfig.from_pretrained(checkpoint)
    task = ("text2text" if config.is_encoder_decoder else "text") + "-generation"
    base = model_configs.TextDecoderWithPositionIdsOnnxConfig
    inputs = base.inputs if position_ids else model_configs.TextDecoderOnnxConfig.inputs
    with mock.patch.object(base, "inputs", inputs):
        main_export(
            str(checkpoint), folder, task + "-with-past" * cache, opset, do_validation=False
        )
        if merged:
            _merge_as_of_old(checkpoint, folder)
    for file in checkpoint.glob("tokenizer*"):
        shutil.copy(file, folder)
    return folder


def _merge_as_of_old(checkpoint, folder):
    """Merge two decoder graphs, as older versions of Optimum did. The first takes no cache."""
    from optimum.exporters.onnx import export, model_configs
    from optimum.onnx import merge_decoders

    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint)
    first, later = folder / "first.onnx", folder / "model.onnx"
    config = model_configs.GPT2OnnxConfig(model.config, "text-generation", use_past=True)
    export(model, config, first)
    merge_decoders(first, later, save_path=folder / "decoder_model_merged.onnx")
    first.unlink()
    later.unlink()


def add_q4f16(folder):
    """Add `onnx/model_q4f16.onnx`, with 4-bit weights in a data file and all else in fp16."""
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers.onnx_model import OnnxModel

    quantizer = MatMulNBitsQuantizer(onnx.load(folder / "model.onnx"), block_size=32)
    quantizer.process()
    model = OnnxModel(quantizer.model.model)
    model.convert_float_to_float16(keep_io_types=["logits"], use_symbolic_shape_infer=False)
    (folder / "onnx").mkdir()
    path = folder / "onnx/model_q4f16.onnx"
    onnx.save(model.model, path, save_as_external_data=True, location=f"{path.name}_data")


_FUSED = """
<ir_version: 8, opset_import: ["": 14, "com.microsoft": 1]>
fused (int64[B, N] input_ids, int64[B, T] attention_mask, float[B, 1, P, 16] key_in,
       float[B, 1, P, 16] value_in)
   => (float[B, N, 320] logits, float[B, 1, T, 16] key_out, float[B, 1, T, 16] value_out)
<int64 zero = {0}, int64 one = {1}, int64[1] axis = {1}> {
    x = Gather(embedding, input_ids)
    qkv = MatMul(x, projection)
    lengths = ReduceSum<keepdims = 0>(attention_mask, axis)
    last = Sub(lengths, one)
    last32 = Cast<to = 6>(last)
    shape = Shape(attention_mask)
    total = Gather(shape, one)
    total32 = Cast<to = 6>(total)
    mixed, key_out, value_out = com.microsoft.GroupQueryAttention
        <num_heads = 2, kv_num_heads = 1, do_rotary = 1>
        (qkv, , , key_in, value_in, last32, total32, cos, sin)
    is_long = Greater(total, zero)
    either = If(is_long) <
        then_branch = long () => (float[32] same) { same = Identity(gain) },
        else_branch = short () => (float[32] flipped) { flipped = Neg(gain) }
    >
    normed = SimplifiedLayerNormalization<axis = -1>(mixed, either)
    logits = MatMul(normed, head)
}
"""
_CACHE_NAMES = {
    f"{part}_{way}": f"{prefix}.0.{part}"
    for part in ("key", "value")
    for way, prefix in [("in", "past_key_values"), ("out", "present")]
}


def make_fused(folder):
    """One layer on GroupQueryAttention, with no `position_ids`, as onnx-community's models are."""
    text = _FUSED
    for old, new in _CACHE_NAMES.items():
        text = text.replace(old, f'"{new}"')
    model, random = onnx.parser.parse_model(text), np.random.default_rng(0)
    angles, embedding = (
        np.outer(range(POSITIONS), 0.5 ** np.arange(8)),
        random.normal(size=(VOCAB, 32)),
    )
    weights = {"embedding": embedding, "head": embedding.T, "gain": random.normal(size=32)}
    weights |= {"projection": random.normal(0, 0.25, (32, 64))}
    weights |= {"cos": np.cos(angles), "sin": np.sin(angles)}
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype("float32"), name))
    (folder / "onnx").mkdir(parents=True)
    onnx.save(model, folder / "onnx/model.onnx")
    config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], **_COMMON}
    (folder / "config.json").write_text(json.dumps(config))
    _write_tokenizer(folder)
    return folder


def _write_tokenizer(folder):
    """One token for each character, which is quick to bake."""
    vocabulary = {chr(number): number for number in range(VOCAB)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
