"""The memory benchmark's table `long-prompt`: what a prompt of 32,000 tokens adds to a bundle.

A real model would take many minutes for each cell. So the default is a random one with a single
head, in which attention's scores and the hidden states have about their usual share of the memory.
"""

import ctypes
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import onnxruntime

import onnxbake
from benchmarks.data.prompts import ARTICLES
from benchmarks.data.workloads import SMOL
from benchmarks.harness.process import in_new_process
from benchmarks.harness.resident import added_peak
from benchmarks.harness.tables import print_head, print_row
from onnxbake import tensors

_TOKENS = 32000
_NEW_TOKENS = 4
_WORDS = " ".join(ARTICLES).split()

Call = Callable[[str, dict[str, Any]], int]
"""Answers a text, given the parameters, and returns how many of its tokens the model read."""


def in_plain_session(path: Path) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def call(text: str, parameters: dict[str, Any]) -> int:
        given = {"text_utf8": text, **parameters}
        feeds = {
            it.name: tensors.to_tensor(it.name, [given[it.name]], it.type)
            if it.name in given
            else tensors.empty(it.type, len(it.shape))
            for it in session.get_inputs()
        }
        return int(session.run(["input_ids", "output_ids"], feeds)[0].size)

    return call


def through_wrapper(path: Path) -> Call:
    bundle = onnxbake.Bundle(path, threads=1)
    return lambda text, parameters: len(bundle.run(text, **parameters)[0][0].input_ids)


def in_stream(path: Path) -> Call:
    bundle = onnxbake.Bundle(path, threads=1)

    def call(text: str, parameters: dict[str, Any]) -> int:
        with warnings.catch_warnings(action="ignore", category=onnxbake.TruncationWarning):
            stream = bundle.stream(text, chunk_tokens=1, **parameters)
        list(stream)
        return len(stream.result.input_ids)

    return call


def added_by_prompt(open_bundle: Callable[[Path], Call], path: Path, tokens: int) -> float:
    """Returns by how many MB a prompt of `tokens` raises the peak above the loaded bundle."""
    call = open_bundle(path)
    parameters = {"min_new_tokens": _NEW_TOKENS, "max_new_tokens": _NEW_TOKENS}
    call("a", parameters)
    text = " ".join(_WORDS[number % len(_WORDS)] for number in range(tokens))
    ctypes.CDLL(None).malloc_trim(0)

    def read_whole() -> None:
        if (read := call(text, {**parameters, "max_input_length": tokens})) != tokens:
            raise ValueError(f"the model read {read} tokens, and not {tokens}")

    return added_peak(read_whole)


def show(model: str | None, kinds: Mapping[str, dict[str, Any]]) -> None:
    """Prints the table for a model like Llama or Gemma. `kinds` has the options of each bake."""
    # The processes that measure import this module, and must not hold torch.
    from transformers import AutoConfig

    with tempfile.TemporaryDirectory() as folder:
        model = model or _random_model(Path(folder) / "model")
        config = AutoConfig.from_pretrained(model)
        tokens = min(_TOKENS, config.max_position_embeddings - _NEW_TOKENS)
        windowed = (getattr(config, "layer_types", None) or []).count("sliding_attention")
        entries = (config.num_hidden_layers - windowed) * tokens
        entries += windowed and windowed * min(tokens, config.sliding_window)
        cache = entries * config.num_key_value_heads * 2 * config.head_dim * 4 / 1e6

        print_head(f"{tokens} tokens, with a cache of {cache:.0f} MB", "MB added", "Over the cache")
        for kind, options in {**kinds, "stream": {"features": "stream"}}.items():
            path = onnxbake.bake(model, Path(folder) / f"{kind}.onnx", **options)
            ways = {"plain session": in_plain_session, "wrapper": through_wrapper}
            for way, opener in ({"wrapper": in_stream} if kind == "stream" else ways).items():
                added = in_new_process(added_by_prompt, opener, path, tokens)
                print_row(f"{kind}, {way}", f"{added:.0f}", f"{added / cache:.2f}")


def _random_model(folder: Path) -> str:
    from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    sizes: dict[str, Any] = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 1}
    sizes |= {"num_hidden_layers": 16, "max_position_embeddings": 2**15}
    config = LlamaConfig(**sizes, vocab_size=len(tokenizer))
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
