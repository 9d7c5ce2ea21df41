"""Makes tiny random Whisper checkpoints, whose windows last two seconds."""

import torch
import transformers

from tests.support.checkpoints import trained

WINDOW_SECONDS = 2
POSITIONS = 28

_LANGUAGES = ("en", "zh", "de", "es")
_TASKS = ("translate", "transcribe")
_SPECIALS = [
    f"<|{name}|>"
    for name in (
        *("endoftext", "startoftranscript", *_LANGUAGES, *_TASKS),
        *("startoflm", "startofprev", "nospeech", "notimestamps"),
    )
]
_SIZES = {"d_model": 64, "encoder_layers": 2, "decoder_layers": 2, "encoder_ffn_dim": 96}
_SIZES |= {"encoder_attention_heads": 4, "decoder_attention_heads": 2, "decoder_ffn_dim": 128}

_EOS_LEAD = 7.0

WHISPERS = {
    "whisper": {},
    "whisper.en": {"activation_function": "relu"},
    "whisper-turbo": {"num_mel_bins": 128, "decoder_layers": 1, "tie_word_embeddings": False},
    "whisper-distilled": {"decoder_layers": 1},
}
"""What each has in its config. The last has the encoder and the first layer of "whisper"."""


def make_whisper(folder, name):
    folder.mkdir(exist_ok=True)
    ids = _write_tokenizer(folder)
    end, start = ids["<|endoftext|>"], ids["<|startoftranscript|>"]
    special = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), end)
    special |= {"decoder_start_token_id": start}
    config = transformers.WhisperConfig(
        vocab_size=len(ids),
        max_source_positions=WINDOW_SECONDS * 50,
        max_target_positions=POSITIONS,
        begin_suppress_tokens=None,
        **special | _SIZES | WHISPERS[name],
    )
    model = transformers.WhisperForConditionalGeneration(config).eval()
    _randomize(model, end)
    settings = {
        "max_length": POSITIONS,
        "begin_suppress_tokens": [ids["Ġ"], end],
        "suppress_tokens": [1, 2, 7, start, *(ids[token] for token in _SPECIALS[-6:-1])],
        "no_timestamps_token_id": ids["<|notimestamps|>"],
        "max_initial_timestamp_index": 20,
        "return_timestamps": False,
        "is_multilingual": not name.endswith(".en"),
    }
    if settings["is_multilingual"]:
        settings["lang_to_id"] = {f"<|{code}|>": ids[f"<|{code}|>"] for code in _LANGUAGES}
        settings["task_to_id"] = {task: ids[f"<|{task}|>"] for task in _TASKS}
        settings["forced_decoder_ids"] = [[1, None], [2, ids["<|transcribe|>"]]]
    model.save_pretrained(folder)
    trained.write_json(folder / "generation_config.json", special | settings)
    extractor = transformers.WhisperFeatureExtractor(
        config.num_mel_bins, chunk_length=WINDOW_SECONDS
    )
    extractor.save_pretrained(folder)


def _write_tokenizer(folder):
    """As in Whisper's, the timestamps are added tokens, and not special ones."""
    tokenizer = trained.byte_level(trained.QWEN2, _SPECIALS, size=600)
    tokenizer.pre_tokenizer = trained.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_tokens([f"<|{n / 50:.2f}|>" for n in range(WINDOW_SECONDS * 50 + 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "WhisperTokenizer", "additional_special_tokens": _SPECIALS}
    trained.write_json(folder / "tokenizer_config.json", config)
    return tokenizer.get_vocab()


@torch.no_grad()
def _randomize(model, end):
    """A weight's values follow from its name, so that variants share those that both have."""
    for name, weight in model.named_parameters():
        torch.manual_seed(sum(place * ord(letter) for place, letter in enumerate(name)))
        if name.endswith("bias"):
            weight.normal_(0, 0.1)
        elif weight.ndim == 1:  # A norm. Mixed signs keep a tied head from echoing its input.
            weight.uniform_(0.5, 1.5).mul_(torch.randn_like(weight).sign())
        elif "embed" in name or "proj_out" in name:
            weight.normal_(0, 0.5)
        else:
            gain = 1.5 if "q_proj" in name or "k_proj" in name or "conv" in name else 1
            weight.normal_(0, gain * weight[0].numel() ** -0.5)
    # EOS lies along the last norm's bias, which gives it a good chance at every step.
    bias = model.model.decoder.layer_norm.bias
    bias *= 3
    model.proj_out.weight[end] += _EOS_LEAD * bias / bias.square().sum()
