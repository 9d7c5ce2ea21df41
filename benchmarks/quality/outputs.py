"""Compares the outputs of quantized models with fp32's: ours, CTranslate2's and genai's.

Each backend searches greedily. transformers then reads each output at fp32, by teacher forcing,
and says for every token whether it would have picked the same one. If it agrees with all the
tokens of an output, that output is exactly the one that fp32 generates.
"""

from collections.abc import Sequence
from typing import Any

from benchmarks.data.prompts import varied_prompts
from benchmarks.data.workloads import BART, PRECISIONS, SMOL, T5, short_name
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.tables import out_of, print_head, print_row
from benchmarks.peers import pytorch

_PROMPT_COUNTS = {T5: 500, BART: 50, SMOL: 100}
_NEW_TOKENS = {T5: 64, BART: 32, SMOL: 32}
_PLAIN_GREEDY = {"num_beams": 1, "min_new_tokens": 0, "no_repeat_ngram_size": 0}
"""Turns off the checkpoint's own search settings, so that each token is the logits' argmax."""


def print_table(
    comparison: Comparison, precisions: Sequence[str], prompt_count: int | None, also: Sequence[str]
) -> None:
    names = ["ctranslate2", "genai", "loop", *also]
    models = [model for model in comparison.models if model in _PROMPT_COUNTS]
    if not models:
        return
    print_head("Model", "Precision", "Library", "Outputs that equal fp32's", "Tokens that agree")
    for model in models:
        prompts = varied_prompts(model, prompt_count or _PROMPT_COUNTS[model])
        reference = _Reference(model)
        settings = {**_PLAIN_GREEDY, "max_new_tokens": _NEW_TOKENS[model]}
        for precision in (each for each in PRECISIONS[model] if each in precisions):
            with comparison.open(model, precision, *names) as backends:
                for name, backend in backends.items():
                    outputs = backend.generate_in_batches(prompts, **settings)
                    agreements = [
                        reference.agreements(prompt, output.ids)
                        for prompt, output in zip(prompts, outputs, strict=True)
                    ]
                    print_row(short_name(model), precision, name, *_cells(agreements))


def _cells(agreements: list[list[bool]]) -> tuple[str, str]:
    """Returns how many whole outputs agree with fp32, and what share of all their tokens."""
    tokens = [agrees for output in agreements for agrees in output]
    return out_of(map(all, agreements)), f"{sum(tokens) / len(tokens):.1%} of {len(tokens)}"


class _Reference:
    """The model at fp32 in transformers. It caches its results, as backends often agree."""

    def __init__(self, model: str) -> None:
        self._network, self._tokenizer = pytorch.pretrained(model)
        self._cache: dict[tuple[str, tuple[int, ...]], list[bool]] = {}

    def agreements(self, prompt: str, ids: list[int]) -> list[bool]:
        """Returns, for each generated token, whether fp32 picks it after the same earlier tokens.

        A first or last token that the checkpoint forces is left out, as no backend chose it.
        """
        key = prompt, tuple(ids)
        if key not in self._cache:
            config = self._network.generation_config
            argmax = self._argmax_tokens(prompt, ids)
            start = int(config.forced_bos_token_id is not None)
            end = len(ids) - (config.forced_eos_token_id is not None)
            self._cache[key] = [ids[index] == argmax[index] for index in range(start, end)]
        return self._cache[key]

    def _argmax_tokens(self, prompt: str, ids: list[int]) -> Any:
        import torch

        inputs = pytorch.encoded(self._tokenizer, [prompt]).input_ids
        with torch.inference_mode():
            if self._network.config.is_encoder_decoder:
                logits = self._network(inputs, labels=torch.tensor([ids])).logits
            else:
                whole = torch.tensor([inputs[0].tolist() + ids[:-1]])
                logits = self._network(whole, logits_to_keep=len(ids)).logits
        return logits[0].argmax(1).tolist()
