"""The peer transformers, on torch. It is also the reference for the other backends' outputs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.peers.backend import Generate, Output


class Transformers:
    def supports(self, has_encoder: bool, precision: str) -> bool:
        return precision == "fp32"

    def convert(self, model: str, precision: str, folder: Path) -> None:
        for part in pretrained(model):
            part.save_pretrained(folder)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        import torch
        from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM  # noqa: F401

        torch.set_num_threads(threads)
        return lambda folder: partial(_generate, *pretrained(str(folder)))


def pretrained(model: str) -> tuple[Any, Any]:
    """Returns the model at fp32, and its tokenizer."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    has_encoder = transformers.AutoConfig.from_pretrained(model).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(model, dtype=torch.float32)
    return network, transformers.AutoTokenizer.from_pretrained(model)


def encoded(tokenizer: Any, texts: list[str]) -> Any:
    """Returns the model's inputs for the texts, inside the chat template if there is one."""
    if tokenizer.chat_template:
        render = partial(tokenizer.apply_chat_template, add_generation_prompt=True)
        texts = render([[{"role": "user", "content": text}] for text in texts], tokenize=False)
    return tokenizer(texts, return_tensors="pt", padding=len(texts) > 1)


def _generate(network: Any, tokenizer: Any, texts: list[str], **parameters: Any) -> list[Output]:
    inputs = encoded(tokenizer, texts)
    eos = tokenizer.eos_token_id
    # Each output row begins with the decoder's start token, or else with the prompt.
    start = 1 if network.config.is_encoder_decoder else inputs.input_ids.shape[1]
    rows = network.generate(**inputs, **parameters)[:, start:].tolist()
    rows = [row[: row.index(eos) + 1] if eos in row else row for row in rows]
    return [Output(tokenizer.decode(row, skip_special_tokens=True), row) for row in rows]
