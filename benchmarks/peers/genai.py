"""The peer onnxruntime-genai, with its model builder's defaults. It cannot run T5 or BART."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.peers.backend import Generate, Output, read_prompting, save_prompting

_PADDING = 0
"""genai masks every token with this id. SmolLM2's own padding token also ends a chat's turns."""


class GenAI:
    def supports(self, has_encoder: bool, precision: str) -> bool:
        return not has_encoder

    def convert(self, model: str, precision: str, folder: Path) -> None:
        from huggingface_hub import snapshot_download

        source = snapshot_download(model, allow_patterns=["*.json", "*.safetensors", "*.txt"])
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
            command += ["-i", source, "-o", str(folder), "-p", precision, "-c", cache]
            command += ["--extra_options", "hf_token=false", "hf_remote=false"]
            # The builder imports a package named `builders`. If it ran in a clone of this project,
            # it would find ours instead of its own.
            subprocess.run(command, check=True, capture_output=True, cwd=cache)
        save_prompting(model, folder)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        import onnxruntime_genai as genai

        def load(folder: Path) -> Generate:
            config = genai.Config(str(folder))
            decoder = {"session_options": {"intra_op_num_threads": threads}}
            config.overlay(json.dumps({"model": {"decoder": decoder, "pad_token_id": _PADDING}}))
            model = genai.Model(config)
            template, _ = read_prompting(folder)
            return partial(_generate, model, genai.Tokenizer(model), template)

        return load


def _generate(
    model: Any,
    tokenizer: Any,
    template: str,
    texts: list[str],
    max_new_tokens: int,
    min_new_tokens: int = 0,
    json_schema: dict[str, Any] | None = None,
    seed: int = 0,
    **options: Any,
) -> list[Output]:
    """Runs the texts as one batch. Each call has a new generator, and so an empty cache."""
    import onnxruntime_genai as genai

    prompts = tokenizer.encode_batch([template.format(text) for text in texts])
    width = prompts.shape()[1]
    search = genai.GeneratorParams(model)
    search.set_search_options(
        batch_size=len(texts),
        min_length=width + min_new_tokens,
        max_length=width + max_new_tokens,
        random_seed=seed,
        **{"do_sample": False, **options},
    )
    if json_schema:
        search.set_guidance("json_schema", json.dumps(json_schema))
    generator, times = genai.Generator(model, search), []
    generator.append_tokens(prompts)
    while not generator.is_done():
        generator.generate_next_token()
        times.append(time.perf_counter())
    rows = [generator.get_sequence(row)[width:].tolist() for row in range(len(texts))]
    rows = [[token for token in row if token != _PADDING] for row in rows]
    return [Output(tokenizer.decode(row), row, list(enumerate(times, 1))) for row in rows]
