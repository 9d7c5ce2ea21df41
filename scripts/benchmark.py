"""Time each kind of bundle beside transformers, text to text: `python scripts/benchmark.py`.

All get the same threads, and their runs alternate.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import torch
import transformers

import onnxbake
from onnxbake.scripts.timing import measure, summary
from onnxbake.scripts.workloads import WORKLOADS

Generate: TypeAlias = Callable[..., list[str]]


def load_transformers(model: str, threads: int) -> Generate:
    torch.set_num_threads(threads)
    has_encoder = transformers.AutoConfig.from_pretrained(model).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    network = kind.from_pretrained(model, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)

    def generate(texts: list[str], **parameters: Any) -> list[str]:
        if tokenizer.chat_template:
            render = partial(tokenizer.apply_chat_template, add_generation_prompt=True)
            texts = render([[{"role": "user", "content": text}] for text in texts], tokenize=False)
        inputs = tokenizer(texts, return_tensors="pt", padding=True)
        ids = network.generate(**inputs, **parameters)
        new = ids if has_encoder else ids[:, inputs.input_ids.shape[1] :]
        return list(tokenizer.batch_decode(new, skip_special_tokens=True))

    return generate


def load_bundle(model: str, threads: int, **options: Any) -> Generate:
    with tempfile.TemporaryDirectory() as folder:
        path = onnxbake.bake(model, Path(folder) / "bundle.onnx", **options)
        return onnxbake.Bundle(path, threads=threads).generate


RIVALS: dict[str, Callable[[str, int], Generate]] = {
    "transformers": load_transformers,
    "contrib": partial(load_bundle, search="contrib"),
    "loop": partial(load_bundle, search="loop"),
    "portable": partial(load_bundle, portable=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="", help="only models whose name has this in it")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()

    columns = ["Model", "Case", *(f"{name}, ms" for name in options.rivals), "Same text"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    chosen = (workload for workload in WORKLOADS if options.model in workload.model)
    for model, workloads in groupby(chosen, lambda workload: workload.model):
        rivals = {name: RIVALS[name](model, options.threads) for name in options.rivals}
        for each in workloads:
            calls = {n: partial(call, each.texts, **each.parameters) for n, call in rivals.items()}
            outputs = zip(*(call() for call in calls.values()), strict=True)
            same = f"{sum(len(set(texts)) == 1 for texts in outputs)} of {len(each.texts)}"
            times = map(summary, measure(calls, options.repeats, pause=0.2).values())
            print(f"| {' | '.join([model.split('/')[1], each.name, *times, same])} |", flush=True)


if __name__ == "__main__":
    main()
