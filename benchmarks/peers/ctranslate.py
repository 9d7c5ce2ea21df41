"""The peer CTranslate2. It has no tokenizer, so it gets Hugging Face's Rust `tokenizers`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.peers.backend import Generate, Output, read_prompting, save_prompting

_TYPES = {"fp32": "float32", "int8": "int8"}


class CTranslate2:
    def supports(self, has_encoder: bool, precision: str) -> bool:
        return precision in _TYPES

    def convert(self, model: str, precision: str, folder: Path) -> None:
        from ctranslate2.converters import TransformersConverter

        TransformersConverter(model).convert(folder, quantization=_TYPES[precision], force=True)
        save_prompting(model, folder)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        # Block these imports. CTranslate2's converters would make them, which would inflate its
        # peak memory.
        sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]
        import ctranslate2
        from tokenizers import Tokenizer

        def load(folder: Path) -> Generate:
            has_encoder = "decoder_start_token" in json.loads((folder / "config.json").read_text())
            network_class = ctranslate2.Translator if has_encoder else ctranslate2.Generator
            network = network_class(str(folder), intra_threads=threads)
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            template, defaults = read_prompting(folder)

            def generate(texts: list[str], **parameters: Any) -> list[Output]:
                prompts = tokenizer.encode_batch([template.format(text) for text in texts])
                search = _translate if has_encoder else _generate
                token_rows = search(network, [it.tokens for it in prompts], defaults | parameters)
                rows: list[Any] = [list(map(tokenizer.token_to_id, row)) for row in token_rows]
                return list(map(Output, tokenizer.decode_batch(rows), rows))

            return generate

        return load


def _translate(network: Any, prompts: list[list[str]], settings: dict[str, Any]) -> list[list[str]]:
    """Runs an encoder-decoder model. The lengths in transformers count the start token too."""
    target_prefix = [["<s>"]] * len(prompts) if "forced_bos_token_id" in settings else None
    max_tokens = settings.get("max_new_tokens") or settings["max_length"] - 1
    min_tokens = min(settings.get("min_new_tokens", settings.get("min_length", 1) - 1), max_tokens)
    results = network.translate_batch(
        prompts,
        target_prefix,
        min_decoding_length=min_tokens,
        max_decoding_length=max_tokens,
        **_search_options(settings),
    )
    return [result.hypotheses[0] for result in results]


def _generate(network: Any, prompts: list[list[str]], settings: dict[str, Any]) -> list[list[str]]:
    results = network.generate_batch(
        prompts,
        min_length=settings.get("min_new_tokens", 0),
        max_length=settings["max_new_tokens"],
        include_prompt_in_result=False,  # This makes it prefill the prompt in one pass.
        **_search_options(settings),
    )
    return [result.sequences[0] for result in results]


def _search_options(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "beam_size": settings.get("num_beams", 1),
        "length_penalty": settings.get("length_penalty", 1),
        "no_repeat_ngram_size": settings.get("no_repeat_ngram_size", 0),
        "return_end_token": True,
    }
