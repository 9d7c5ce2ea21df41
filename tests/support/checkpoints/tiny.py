"""Makes tiny random checkpoints of every family, with the file layouts of real ones."""

import contextlib
import json
from dataclasses import dataclass, field
from unittest import mock

import torch
import transformers

import onnxbake
from onnxbake.builders.tasks.generate import defaults, prompting
from onnxbake.builders.tasks.registry import TASKS
from onnxbake.builders.tokenizers import baked
from tests.support.checkpoints import trained
from tests.support.checkpoints.random_weights import initialize_weights

EOS = 1
VOCAB = 168
"""The tiny T5's vocabulary size. As in t5-small, it has more logits than tokens."""

PRESET = {"prefix": "sum up: ", "num_beams": 3, "max_length": 12, "early_stopping": True}
POSITIONS = 128

_T5 = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_heads": 3, "num_layers": 2, "vocab_size": VOCAB}
_BART = {"d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "scale_embedding": True}
_BART |= {"encoder_attention_heads": 4, "encoder_ffn_dim": 48, "max_position_embeddings": POSITIONS}
_BART |= {"decoder_attention_heads": 2, "decoder_ffn_dim": 40}
_GPT2 = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": POSITIONS}
_LLAMA = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
_LLAMA |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": POSITIONS}
_LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
_LLAMA3_ROPE |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
_UNTIED = {"tie_word_embeddings": False}


@dataclass(frozen=True)
class Variant:
    """The recipe for one checkpoint. `tokenizer` and `chat` name entries in `trained`."""

    model_type: str
    tokenizer: str
    config: dict
    start: str | None = None
    """The special token that the decoder starts from."""

    generation: dict = field(default_factory=dict)
    """The checkpoint's generation config. The name of a special token stands for its id."""

    chat: str | None = None


def _t5(model_type="t5", **config):
    return Variant(model_type, "t5", _T5 | config, "pad")


VARIANTS = {
    "t5": _t5(),
    "v1.1": _t5(
        feed_forward_proj="gated-gelu",
        relative_attention_num_buckets=8,
        relative_attention_max_distance=12,
        **_UNTIED,
    ),
    "mt5": _t5("mt5", num_layers=3, num_decoder_layers=2, **_UNTIED),
    "bart": Variant(
        "bart", "bart", _BART | {"scale_embedding": False}, "eos", {"forced_bos_token_id": "bos"}
    ),
    "mbart": Variant("mbart", "mbart", _BART, "eos"),
    "pegasus": Variant("pegasus", "pegasus", _BART | {"activation_function": "relu"}, "pad"),
    "marian": Variant(
        "marian",
        "marian",
        _BART | {"activation_function": "swish"},
        "pad",
        {"bad_words_ids": [["pad"]], "renormalize_logits": True},
    ),
    "nllb": Variant("m2m_100", "nllb", _BART, "eos"),
    "gpt2": Variant("gpt2", "gpt2", _GPT2),
    "llama": Variant(
        "llama", "llama3", _LLAMA | {"rope_scaling": _LLAMA3_ROPE, "head_dim": 16}, chat="llama3"
    ),
    "qwen2": Variant("qwen2", "qwen2", _LLAMA | {"tie_word_embeddings": True}, chat="chatml"),
    "qwen3": Variant("qwen3", "qwen2", _LLAMA | {"head_dim": 12, "rope_theta": 1e6}),
}
"""At least one variant of each family."""

ODD_ONES = {
    "t5-gelu": _t5(feed_forward_proj="gelu"),
    "t5-wide-heads": _t5(d_kv=32, num_heads=2),
    "t5-silu": _t5(feed_forward_proj="gated-silu"),
    "mbart50": Variant("mbart", "mbart50", _BART, "eos"),
    "mbart-untied": Variant("mbart", "mbart", _BART | _UNTIED, "eos"),
    "marian-separate": Variant(
        "marian",
        "marian-separate",
        _BART | {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 1400},
        "eos",
    ),
    "gpt2-scaled": Variant(
        "gpt2",
        "gpt2",
        _GPT2
        | {"scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True, "n_inner": 40}
        | _UNTIED,
    ),
    "llama2": Variant(
        "llama",
        "llama2",
        _LLAMA
        | {"rope_scaling": {"type": "linear", "factor": 4.0}, "num_key_value_heads": 4}
        | {"attention_bias": True, "mlp_bias": True},
        chat="llama2",
    ),
}
"""Further variants, which cover the config features that `VARIANTS` does not."""

LONG = 1024
"""The positions of the next variants, which are enough for several chunks of a prompt."""

SHORT_CONTEXT = 200
"""Where the variant with LongRoPE changes its frequencies."""


def _derived(model_type, **config):
    return Variant(
        model_type, "llama3", _LLAMA | {"max_position_embeddings": LONG} | config, chat="llama3"
    )


_GEMMA = {"sliding_window": 10, "head_dim": 16, "query_pre_attn_scalar": 24}
_LONG_ROPE = {"type": "longrope", "short_factor": [1, 1.2, 1.5], "long_factor": [1.5, 3, 7]}
_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": LONG // 4}
_GRANITE = {"embedding_multiplier": 2.0, "attention_multiplier": 0.2}
_GRANITE |= {"residual_multiplier": 0.7, "logits_scaling": 1.5}
_LINEAR = {"linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 8}

DERIVED = {
    "mistral": _derived("mistral", sliding_window=21),
    "ministral": _derived(
        "ministral",
        head_dim=8,
        sliding_window=9,
        layer_types=["sliding_attention", "full_attention"],
    ),
    "gemma2": _derived("gemma2", **_GEMMA, attn_logit_softcapping=2.0, final_logit_softcapping=9.0),
    "gemma3": _derived(
        "gemma3_text",
        **_GEMMA | {"head_dim": 160, "query_pre_attn_scalar": 200},
        sliding_window_pattern=2,
        rope_scaling={"rope_type": "linear", "factor": 2.0},
    ),
    "phi3": _derived("phi3", sliding_window=150, num_key_value_heads=4),
    "phi4": _derived(
        "phi3",
        partial_rotary_factor=0.75,
        rope_scaling=_LONG_ROPE,
        original_max_position_embeddings=SHORT_CONTEXT,
        tie_word_embeddings=True,
    ),
    "smollm3": _derived(
        "smollm3", no_rope_layer_interval=2, rope_scaling=_YARN, max_position_embeddings=LONG // 4
    ),
    "granite": _derived("granite", **_GRANITE),
    "granite4": _derived(
        "granitemoehybrid",
        **_GRANITE | {"num_local_experts": 0, "num_experts_per_tok": 0, "mamba_n_heads": 4},
        layer_types=["attention"] * 2,
        position_embedding_type="rope",
        shared_intermediate_size=40,
    ),
    "lfm2": _derived(
        "lfm2", num_hidden_layers=3, full_attn_idxs=[1], block_multiple_of=24, conv_bias=True
    ),
    "qwen3.5": _derived(
        "qwen3_5_text",
        **_LINEAR | {"linear_value_head_dim": 16, "head_dim": 32, "num_hidden_layers": 3},
        full_attention_interval=2,
    ),
    "qwen3-window": _derived(
        "qwen3", head_dim=8, use_sliding_window=True, sliding_window=7, max_window_layers=1
    ),
}
"""The families that derive from Llama and differ in more than a detail. Their windows are short."""


def make_checkpoint(folder, name):
    variant = (VARIANTS | ODD_ONES | DERIVED)[name]
    folder.mkdir(exist_ok=True)
    trained.FOR_MODELS[variant.tokenizer](folder)
    if variant.chat:
        (folder / "chat_template.jinja").write_text(trained.CHAT_TEMPLATES[variant.chat])
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = {role: getattr(tokenizer, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    options = {f"{role}_token_id": token for role, token in ids.items()}
    if variant.start:
        options["decoder_start_token_id"] = ids[variant.start]
    if variant.model_type in ("bart", "mbart", "pegasus", "marian"):
        options["forced_eos_token_id"] = ids["eos"]
    options |= {"vocab_size": max(tokenizer.get_vocab().values()) + 1} | variant.config
    config = transformers.AutoConfig.for_model(
        variant.model_type, **json.loads(json.dumps(options))
    )
    kind = (
        transformers.AutoModelForSeq2SeqLM if variant.start else transformers.AutoModelForCausalLM
    )
    model = kind.from_config(config).eval()
    if variant.config.get("tie_word_embeddings") is False:  # transformers 5 ties every T5.
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.lm_head.weight))
    model.generation_config.update(**_with_ids(variant.generation, ids))
    initialize_weights(model, tokenizer)
    model.save_pretrained(folder)
    edit_json(folder / "config.json", task_specific_params={"short": PRESET})


def bake_untried(checkpoint, path, checks_tokens=False, **options):
    """Bake without the trial run, since the test runs the bundle.

    Unless it `checks_tokens`, the bake does not compare its tokenizer and its prompts with
    transformers either. Together, these take two thirds of the time. A tiny multilingual model
    knows no language, and so need not be given one.
    """
    with mock.patch("onnxbake.builders.bake.Bundle"), contextlib.ExitStack() as patches:
        for task in TASKS.values():
            patches.enter_context(mock.patch.object(type(task), "try_out"))
        patches.enter_context(mock.patch.object(defaults, "require_target"))
        if not checks_tokens:
            patches.enter_context(mock.patch.object(baked, "check", return_value=([], 0)))
            patches.enter_context(mock.patch.object(prompting, "check_chat"))
        return onnxbake.bake(checkpoint, path, **options)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def _with_ids(value, ids):
    if isinstance(value, dict):
        return {key: _with_ids(item, ids) for key, item in value.items()}
    return [_with_ids(v, ids) for v in value] if isinstance(value, list) else ids.get(value, value)
