"""Tiny random checkpoints, in the layout of real ones."""

import json

import sentencepiece
import torch
import transformers
from texts import PROSE

EOS = 1
PIECES = 160
VOCAB = 168
"""More logits than tokens, as in t5-small."""

VARIANTS = {
    "t5": (transformers.T5Config, {}),
    "v1.1": (
        transformers.T5Config,
        {
            "feed_forward_proj": "gated-gelu",
            "tie_word_embeddings": False,
            "relative_attention_num_buckets": 8,
            "relative_attention_max_distance": 12,
        },
    ),
    "mt5": (transformers.MT5Config, {"d_ff": 64, "num_layers": 3, "num_decoder_layers": 2}),
    "gelu": (transformers.T5Config, {"feed_forward_proj": "gelu"}),
    "gated-silu": (transformers.T5Config, {"feed_forward_proj": "gated-silu"}),
}
_UNTIED = ("v1.1", "mt5")
_GAINS = {"q": 0.7, "o": 0.6}


def make_checkpoint(folder, variant):
    kind, options = VARIANTS[variant]
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_heads": 3, "num_layers": 2}
    config = kind(vocab_size=VOCAB, decoder_start_token_id=0, **sizes | options)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    folder.mkdir(exist_ok=True)
    _train_tokenizer(folder)
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    with torch.no_grad():
        if variant in _UNTIED:
            model.lm_head.weight = torch.nn.Parameter(torch.empty(VOCAB, config.d_model))
        for seed in range(100):
            torch.manual_seed(seed)
            _randomize(model.eval())
            if _is_lively(model, [[*ids, EOS] for ids in pieces.encode(PROSE)]):
                break
    model.save_pretrained(folder)
    edit_json(folder / "config.json", task_specific_params={"short": PRESET})


PRESET = {"prefix": "sum up: ", "num_beams": 3, "max_length": 12, "early_stopping": True}


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def _randomize(model):
    """The default weights repeat one token for ever. These vary, and often reach EOS."""
    for name, weight in sorted(model.named_parameters()):
        if "layer_norm" in name:  # Mixed signs keep a tied head from echoing its input.
            weight.uniform_(0.5, 1.5).mul_(torch.randn_like(weight).sign())
        elif name == "shared.weight" or "relative_attention_bias" in name:
            weight.normal_(0, 1)
        else:
            weight.normal_(0, _GAINS.get(name.split(".")[-2], 1) * weight.shape[1] ** -0.5)
            weight -= weight.mean(1, keepdim=True)
    ids = torch.randint(3, PIECES, (2, 64, 12))
    logits = model(input_ids=ids[0], decoder_input_ids=ids[1]).logits
    model.decoder.final_layer_norm.weight *= 2.5 / logits.std()
    # The token that wins most often, but not as the first, lends its row to EOS.
    starts = model(input_ids=ids[0], decoder_input_ids=ids[1, :, :1] * 0).logits
    wins = [x.argmax(-1).flatten().bincount(minlength=VOCAB) for x in (logits, starts)]
    favourite = (wins[0] - 12 * wins[1]).argmax()
    model.lm_head.weight[EOS] = 1.4 * model.lm_head.weight[favourite]


def _is_lively(model, prompts):
    """Nearly every prompt has its own output, and about half of those reach EOS."""
    ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, prompts)), batch_first=True)
    outputs = model.generate(ids, attention_mask=ids > 0, max_new_tokens=14)
    ended = (outputs == EOS).any(1).float().mean()
    return len(outputs.unique(dim=0)) > 0.8 * len(prompts) and 0.4 < ended < 0.7


def _train_tokenizer(folder):
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*PROSE, "é 😀 明天"]),
            model_writer=file,
            vocab_size=PIECES,
            character_coverage=1.0,
            pad_id=0,
            eos_id=EOS,
            unk_id=2,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    config = {"tokenizer_class": "T5Tokenizer", "extra_ids": 4, "model_max_length": 128}
    config["clean_up_tokenization_spaces"] = True
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
