"""How close quantized models stay to fp32: ours, CTranslate2's and onnxruntime-genai's.

Each searches greedily. transformers then reads each output at fp32, and says for every token
whether it would have picked that one. An output of such tokens alone is exactly that of fp32.
"""

import argparse
from typing import Any

from benchmarks.bench import Bench, out_of, print_head, print_row
from benchmarks.peers import pytorch
from benchmarks.prompts import varied
from benchmarks.workloads import BART, PRECISIONS, SMOL, T5

_PROMPTS = {T5: 500, BART: 50, SMOL: 100}
_NEW_TOKENS = {T5: 64, BART: 32, SMOL: 32}
_NO_RULES = {"num_beams": 1, "min_new_tokens": 0, "no_repeat_ngram_size": 0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, help="at most so many for each model")
    bench, options = Bench.parse(parser)
    print_head("Model", "Precision", "Library", "Outputs that equal fp32's", "Tokens that agree")
    for model in bench.models:
        prompts, judge = varied(model, options.prompts or _PROMPTS[model]), _Judge(model)
        settings = {**_NO_RULES, "max_new_tokens": _NEW_TOKENS[model]}
        for precision in PRECISIONS[model][1:]:
            with bench.open(model, precision, "ctranslate2", "genai", "loop") as rivals:
                for name, rival in rivals.items():
                    outputs = zip(prompts, rival.in_batches(prompts, **settings), strict=True)
                    verdicts = [judge(prompt, output.ids) for prompt, output in outputs]
                    tokens = [token for verdict in verdicts for token in verdict]
                    share = f"{sum(tokens) / len(tokens):.1%} of {len(tokens)}"
                    print_row(model, precision, name, out_of(map(all, verdicts)), share)


class _Judge:
    def __init__(self, model: str) -> None:
        self._network, self._tokenizer = pytorch.pretrained(model)
        self._known: dict[tuple[str, tuple[int, ...]], list[bool]] = {}

    def __call__(self, prompt: str, ids: list[int]) -> list[bool]:
        """Tokens that the checkpoint forces are left out."""
        if (key := (prompt, tuple(ids))) not in self._known:
            config, picks = self._network.generation_config, self._picks(prompt, ids)
            first = int(config.forced_bos_token_id is not None)
            last = len(ids) - (config.forced_eos_token_id is not None)
            self._known[key] = [ids[place] == picks[place] for place in range(first, last)]
        return self._known[key]

    def _picks(self, prompt: str, ids: list[int]) -> Any:
        import torch

        inputs = pytorch.encoded(self._tokenizer, [prompt]).input_ids
        with torch.inference_mode():
            if self._network.config.is_encoder_decoder:
                logits = self._network(inputs, labels=torch.tensor([ids])).logits
            else:
                whole = torch.tensor([inputs[0].tolist() + ids[:-1]])
                logits = self._network(whole, logits_to_keep=len(ids)).logits
        return logits[0].argmax(1).tolist()


if __name__ == "__main__":
    main()
