"""Compares the logits of quantized models with fp32's: ours, and llama.cpp's Q8_0 and Q4_0.

Every model reads the same held-out texts, by teacher forcing. transformers gives the reference.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data.held_out import HELD_OUT, Text
from benchmarks.data.workloads import LARGE_SMOL, SMOL, short_name
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import BackendProcess, fill
from benchmarks.harness.tables import print_head, print_row
from benchmarks.peers import pytorch
from benchmarks.peers.logits import Floats

LIBRARIES = {"onnxbake": "logits", "llama.cpp": "llama.cpp-logits"}
"""The backend of each."""

_KINDS = list(dict.fromkeys(text.kind for text in HELD_OUT))
_IDS_FILE_NAME = "ids.json"


class Scores(NamedTuple):
    """Each field has a value for each token."""

    divergences: Any
    agreements: Any


def compare(logits: Floats, reference: Floats) -> Scores:
    """Returns the KL divergence in nats from the reference, and whether the best tokens agree."""
    found, expected = _log_softmax(logits), _log_softmax(reference)
    divergences = (np.exp(expected) * (expected - found)).sum(1)
    return Scores(divergences, logits.argmax(1) == reference.argmax(1))


def print_table(
    comparison: Comparison, precisions: Sequence[str], libraries: Sequence[str]
) -> None:
    models = [model for model in comparison.models if model in (SMOL, LARGE_SMOL)]
    if models:
        print("\nKL divergence from fp32 in nats a token, with standard errors over the tokens:")
        columns = "KL divergence", *(f"On {kind}" for kind in _KINDS), "Same best token"
        print_head("Model", "Precision", "Library", *columns)
    for model in models:
        assert comparison.store is not None
        reference = reference_folder(model, comparison.store)
        for precision in precisions:
            for library in libraries:
                name = LIBRARIES[library]
                with comparison.open(model, precision, name) as backends:
                    scores = list(_score(backends[name], reference))
                print_row(short_name(model), precision, library, *_cells(scores))


def reference_folder(model: str, store: Path) -> Path:
    """Returns the folder with the texts' ids and fp32 logits. It is made anew if a text changes."""
    folder = store / f"{short_name(model)}-logits-{zlib.crc32(repr(HELD_OUT).encode()):08x}"
    fill(folder, partial(_write_reference, model))
    return folder


def _write_reference(model: str, folder: Path) -> None:
    import torch

    network, tokenizer = pytorch.pretrained(model)
    rows = []
    for number, text in enumerate(HELD_OUT):
        ids, scored = _tokenized(tokenizer, text)
        with torch.inference_mode():
            logits = network(torch.tensor([ids]), logits_to_keep=scored).logits[0]
        np.save(folder / f"{number}.npy", logits.numpy())
        rows.append(ids)
    (folder / _IDS_FILE_NAME).write_text(json.dumps(rows))


def _tokenized(tokenizer: Any, text: Text) -> tuple[list[int], int]:
    """Returns the ids, and how many of the last ones are followed by logits that count."""
    ids = tokenizer(text.text).input_ids
    if text.question is None:
        return ids, len(ids)
    return pytorch.encoded(tokenizer, [text.question]).input_ids[0].tolist() + ids, len(ids) + 1


def _score(backend: BackendProcess, reference: Path) -> Iterator[Scores]:
    for number, ids in enumerate(json.loads((reference / _IDS_FILE_NAME).read_text())):
        expected = np.load(reference / f"{number}.npy")
        yield compare(backend.call(ids)[-len(expected) :], expected)


def _cells(scores: Sequence[Scores]) -> list[str]:
    divergences, agreements = map(np.concatenate, zip(*scores, strict=True))
    kinds = np.repeat([text.kind for text in HELD_OUT], [len(it.divergences) for it in scores])
    return [
        f"{divergences.mean():.4f} ± {_standard_error(divergences):.4f}",
        *(f"{divergences[kinds == kind].mean():.4f}" for kind in _KINDS),
        f"{agreements.mean():.1%} ± {_standard_error(agreements):.1%} of {len(agreements)}",
    ]


def _standard_error(values: Any) -> float:
    return float(values.std() / np.sqrt(len(values)))


def _log_softmax(logits: Floats) -> Any:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
