"""Time a bundle beside transformers, text to text: `python scripts/benchmark.py`.

Both get the same threads and generate the same number of tokens. Their runs alternate.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

import onnxbake
from onnxbake.scripts.timing import ARTICLE, measure, summary

SENTENCES = [
    "The train to Hamburg leaves from the second platform.",
    "Please close the window before you go.",
    "My sister has worked at the hospital for eleven years.",
    "We could not find the hotel, so we asked a policeman for the way.",
    "The committee will publish its report next week.",
    "It rained all day.",
    "Children under twelve must be accompanied by an adult.",
    "He forgot his keys in the office again.",
]


@dataclass(frozen=True)
class Case:
    name: str
    texts: list[str]
    beams: int
    tokens: int

    @property
    def parameters(self) -> dict[str, Any]:
        lengths = {"min_new_tokens": self.tokens, "max_new_tokens": self.tokens}
        return {"num_beams": self.beams, **lengths}


TRANSLATIONS = [f"translate English to German: {sentence}" for sentence in SENTENCES]
CASES = [
    Case("greedy, a sentence, 32 tokens", TRANSLATIONS[:1], beams=1, tokens=32),
    Case("4 beams, an article, 64 tokens", ["summarize: " + ARTICLE], beams=4, tokens=64),
    Case("4 beams, 8 sentences, 24 tokens", TRANSLATIONS, beams=4, tokens=24),
]


def load_transformers(model: str, threads: int) -> Callable[..., list[str]]:
    torch.set_num_threads(threads)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model)

    def generate(texts: list[str], **parameters: Any) -> list[str]:
        ids = network.generate(**tokenizer(texts, return_tensors="pt", padding=True), **parameters)
        return list(tokenizer.batch_decode(ids, skip_special_tokens=True))

    return generate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        path = onnxbake.bake(options.model, Path(folder) / "bundle.onnx")
        seconds, size = time.perf_counter() - start, path.stat().st_size / 1e6
        bundle = onnxbake.Bundle(path, threads=options.threads)
    print(f"{options.model}: {size:.1f} MB, baked in {seconds:.1f} s, {options.threads} threads\n")

    rivals: dict[str, Callable[..., list[str]]] = {
        "transformers": load_transformers(options.model, options.threads),
        "onnxbake": bundle.generate,
    }
    print("| Case | transformers, ms | onnxbake, ms | Ratio | Same text |\n|---|---|---|---|---|")
    for case in CASES:
        calls = {
            name: partial(call, case.texts, **case.parameters) for name, call in rivals.items()
        }
        same = sum(a == b for a, b in zip(*(call() for call in calls.values()), strict=True))
        theirs, ours = measure(calls, options.repeats, pause=0.2).values()
        ratio = statistics.median(theirs) / statistics.median(ours)
        cells = (case.name, summary(theirs), summary(ours), f"{ratio:.2f}")
        print(f"| {' | '.join(cells)} | {same} of {len(case.texts)} |")


if __name__ == "__main__":
    main()
