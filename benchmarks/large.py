"""Measure a model of 1.7 billion parameters at int4, and a prompt of 32,000 tokens.

The model's bake and its speed are compared with onnxruntime-genai's, whose builder needs about 16
GB of memory. The prompts are read by a random model with the config of Gemma 3 270M.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import onnxbake
from benchmarks.data.workloads import LARGE_SMOL, SMOL, fixed_length, question_after
from benchmarks.harness.comparison import Comparison
from benchmarks.harness.process import BackendProcess, new_process
from benchmarks.harness.processor import describe_processor
from benchmarks.harness.resident import megabytes
from benchmarks.harness.tables import print_head, print_row
from benchmarks.harness.timing import measure

_QUESTION = ["Why is the sky blue?"]
_TOKENS = 64
_PAUSE_SECONDS = 0.2

_GEMMA = {"vocab_size": 262144, "hidden_size": 640, "intermediate_size": 2048}
_GEMMA |= {"num_hidden_layers": 18, "num_attention_heads": 4, "num_key_value_heads": 1}
_GEMMA |= {"sliding_window": 512, "max_position_embeddings": 32768}
_PROMPT_TOKENS = (1000, 8000, 16000, 32000)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", choices=("model", "prompt"), help="default: both")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--store", type=Path, help="a folder that keeps the peer's model")


def execute(options: argparse.Namespace) -> None:
    print(describe_processor(options.threads))
    if options.table != "prompt":
        comparison = Comparison([LARGE_SMOL], options.threads, options.store)
        with comparison.open(LARGE_SMOL, "int4", "genai", "loop") as backends:
            _print_large_model(backends, options.repeats)
    if options.table != "model":
        print_head("Prompt tokens", "Seconds", "Peak MB", "MB in the cache")
        for row in _long_prompts(options.threads):
            print_row(*row)


def _print_large_model(backends: dict[str, BackendProcess], repeats: int) -> None:
    cases = {
        "first": (_QUESTION, 1),
        "all": (_QUESTION, _TOKENS + 1),
        "long": (question_after(565), 1),
    }
    calls = {
        f"{name} {case}": partial(backend.generate, texts, **fixed_length(count))
        for case, (texts, count) in cases.items()
        for name, backend in backends.items()
    }
    times = measure(calls, repeats, _PAUSE_SECONDS)
    seconds = {name: median(each) / 1000 for name, each in times.items()}
    columns = "Seconds and peak MB to convert", "File, MB", "Seconds to load", "Peak MB to run"
    print_head("Library", *columns, "Tokens a second", "Seconds to read 750 tokens")
    for name, backend in backends.items():
        rate = _TOKENS / (seconds[f"{name} all"] - seconds[f"{name} first"])
        conversion = " and ".join(f"{it:.0f}" for it in backend.conversion)
        sizes = f"{backend.file_bytes / 1e6:.0f}", f"{backend.load_seconds:.1f}"
        peak, long = f"{backend.peak_megabytes():.0f}", f"{seconds[f'{name} long']:.1f}"
        print_row(name, conversion, *sizes, peak, f"{rate:.1f}", long)


def _long_prompts(threads: int) -> Iterator[tuple[int, str, str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        with new_process() as process:
            path = process.submit(_bake_random_gemma, Path(folder)).result()
        for tokens in _PROMPT_TOKENS:
            with new_process() as process:
                seconds, peak = process.submit(_read_prompt, path, tokens, threads).result()
            # Every sixth layer is global. A key and a value each have 256 floats.
            entries = 3 * tokens + 15 * min(tokens, _GEMMA["sliding_window"])
            yield tokens, f"{seconds:.0f}", f"{peak:.0f}", f"{entries * 2 * 256 * 4 / 1e6:.0f}"


def _bake_random_gemma(folder: Path) -> Path:
    import transformers

    config = transformers.Gemma3TextConfig(**_GEMMA)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL).backend_tokenizer
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return onnxbake.bake(folder, folder / "gemma.onnx", precision="int8", search="loop")


def _read_prompt(path: Path, tokens: int, threads: int) -> tuple[float, float]:
    """Returns the seconds that a call takes, and the peak MB of the process during it."""
    bundle = onnxbake.Bundle(path, threads=threads)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak, which loading has raised.
    start = time.perf_counter()
    ((result,),) = bundle.run(question_after(tokens), max_input_length=tokens, **fixed_length(8))
    assert len(result.input_ids) == tokens
    return time.perf_counter() - start, megabytes("VmHWM")
