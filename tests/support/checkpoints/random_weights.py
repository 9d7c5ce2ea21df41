"""Gives a tiny model random weights whose outputs vary, and often reach EOS.

With the initial weights of transformers, a model repeats one token, which would test very little.
"""

import torch

from tests.support.inputs.texts import PROSE

_STEPS = 14
_GAINS = {"q": 0.7, "o": 0.6}


@torch.no_grad()
def initialize_weights(model, tokenizer):
    """Try seeds until most prompts get different outputs, and about half of those end early."""
    prompts = _padded(_prompts(tokenizer), model.config.is_encoder_decoder)
    for seed in range(100):
        torch.manual_seed(seed)
        _randomize(model)
        _tune_eos(model, prompts)
        outputs = _generate(model, prompts)
        ended = (outputs[:, :-1] == model.config.eos_token_id).any(1).float().mean()
        if len(outputs.unique(dim=0)) > 0.7 * len(outputs) and 0.35 < ended < 0.7:
            return
    raise AssertionError("no seed gives varied outputs that often reach EOS")


def _prompts(tokenizer):
    if not tokenizer.chat_template:
        return tokenizer(PROSE).input_ids
    chats = [[{"role": "user", "content": text}] for text in PROSE]
    return tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)


def _padded(rows, on_the_right):
    side = "right" if on_the_right else "left"
    ids = torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, rows)], True, -1, padding_side=side)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


def _generate(model, prompts, **options):
    outputs = model.generate(**prompts, max_new_tokens=_STEPS, pad_token_id=0, **options)
    return outputs[:, 1 if model.config.is_encoder_decoder else prompts["input_ids"].shape[1] :]


def _randomize(model):
    width = model.config.hidden_size
    for name, weight in sorted(model.state_dict().items()):
        part = name.split(".")[-2] if "." in name else name
        if "embed_positions" in name and model.config.model_type in ("pegasus", "marian"):
            continue  # These are sinusoidal, and not learned.
        if name.endswith("A_log"):  # Slow rates of decay, so that early tokens still matter.
            weight.uniform_(-5, 0)
        elif name.endswith("bias"):
            weight.normal_(0, 0.1)
        elif weight.ndim == 1:  # A norm. Mixed signs keep a tied head from echoing its input.
            weight.uniform_(0.5, 1.5).mul_(torch.randn_like(weight).sign())
            is_stored_less_one = model.config.model_type.startswith(("gemma", "qwen3_5"))
            weight -= int(is_stored_less_one and "linear_attn" not in name)
        elif part == "relative_attention_bias":
            weight.normal_(0, 1)
        elif part in ("shared", "embed_tokens", "wte", "wpe", "embed_positions", "lm_head"):
            weight.normal_(0, 0.4)
        else:
            inputs = weight.shape[0 if part.startswith("c_") else -1]
            gain = _GAINS.get(part, 1.5 if part in ("q_proj", "k_proj", "c_attn") else 1)
            weight.normal_(0, gain * inputs**-0.5)
    if model.config.model_type.startswith("gemma"):
        model.model.embed_tokens.weight /= width**0.5  # Gemma scales its embeddings up.
        model.model.norm.weight *= width**0.5
    if model.config.model_type == "t5" and model.lm_head.weight is model.shared.weight:
        model.decoder.final_layer_norm.weight *= width**0.5  # T5 scales its output down.


def _tune_eos(model, prompts):
    """Set the head's row for EOS so that EOS wins at some step for about half of the prompts.

    The row points along the first principal component of the hidden states, where they differ most.
    """
    eos = model.config.eos_token_id
    states = []
    hook = model.lm_head.register_forward_hook(lambda _, x, __: states.append(x[0][:, -1]))
    _generate(model, prompts, min_new_tokens=_STEPS)
    hook.remove()
    states = torch.stack(states[1:-1])  # [steps, prompts, width]
    flat = states.flatten(0, 1)
    direction = torch.linalg.svd(flat - flat.mean(0), full_matrices=False).Vh[0]
    shares = states @ direction / (states @ model.lm_head.weight.T).amax(2)
    shares, direction = (-shares, -direction) if shares[0].mean() > 0 else (shares, direction)
    model.lm_head.weight[eos] = direction / shares.amax(0).quantile(0.45)
