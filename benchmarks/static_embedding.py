"""Time static embeddings, text to vector, beside Model2Vec and sentence-transformers.

Only a model's tokenizer and the size of its table decide the time. So without --model, it times a
model of potion-base-8M's shape, which it makes of the token embeddings of all-MiniLM-L6-v2.
"""

import argparse
import os
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import onnxbake
from benchmarks.data.passages import CORPUS, WORKLOADS
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure

_DONOR, _WIDTH = "sentence-transformers/all-MiniLM-L6-v2", 256
_PRECISIONS = ("fp32", "int8")
_PAUSE_SECONDS = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a checkpoint of Model2Vec: a hub id or a folder")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=9)


def execute(options: argparse.Namespace) -> None:
    os.environ["RAYON_NUM_THREADS"] = str(options.threads)  # For the native code of both peers.
    import torch
    from model2vec import StaticModel
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(options.threads)
    warnings.simplefilter("ignore", onnxbake.TruncationWarning)
    print(describe_processor(options.threads))
    with tempfile.TemporaryDirectory() as name:
        model = options.model or str(_save_stand_in(Path(name, "model")))
        peers: dict[str, Callable[[list[str]], Any]] = {
            "model2vec": StaticModel.from_pretrained(model).encode,
            "sentence-transformers": SentenceTransformer(model, device="cpu").encode,
        }
        paths = {
            it: onnxbake.bake(model, Path(name, f"{it}.onnx"), precision=it) for it in _PRECISIONS
        }
        ours = {
            it: onnxbake.Bundle(path, threads=options.threads).embed for it, path in paths.items()
        }
        _print_speed(peers | ours, options.repeats)
        expected = peers["model2vec"](CORPUS)
        print_head("Precision", "MB", f"Least cosine to model2vec, of {len(CORPUS)} texts")
        for precision, embed in ours.items():
            cosine = (_unit(embed(CORPUS)) * _unit(expected)).sum(1).min()
            print_row(precision, f"{paths[precision].stat().st_size / 1e6:.0f}", f"{cosine:.5f}")


def _print_speed(embedders: dict[str, Callable[[list[str]], Any]], repeats: int) -> None:
    def run(embed: Callable[[list[str]], Any], calls: list[list[str]]) -> None:
        for texts in calls:
            embed(texts)

    print_head("Case", *embedders, "Speed of fp32 over model2vec")
    for workload, calls in WORKLOADS.items():
        runs = {name: partial(run, embed, calls) for name, embed in embedders.items()}
        measure(runs, 1)  # A warm-up.
        times = {name: median(it) for name, it in measure(runs, repeats, _PAUSE_SECONDS).items()}
        speedup = times["model2vec"] / times["fp32"]
        print_row(workload, *(f"{it:.1f}" for it in times.values()), f"{speedup:.2f}")


def _save_stand_in(folder: Path) -> Path:
    from model2vec import StaticModel
    from transformers import AutoModel, AutoTokenizer

    table = AutoModel.from_pretrained(_DONOR).get_input_embeddings().weight.detach().numpy()
    tokenizer = AutoTokenizer.from_pretrained(_DONOR).backend_tokenizer
    StaticModel(table[:, :_WIDTH], tokenizer, normalize=True).save_pretrained(folder)
    return folder


def _unit(vectors: Any) -> Any:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
