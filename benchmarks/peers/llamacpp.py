"""The peer llama.cpp, through llama-cpp-python, at Q8_0 and Q4_0. It is run on Llama models only.

pip builds the library from source, for the processor that it runs on. A prebuilt one may lack the
vector instructions, and would be no fair peer, so such a build is refused.
"""

import ctypes
import logging
import platform
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.peers.backend import Output, read_prompting, save_prompting
from benchmarks.peers.gguf_file import write_gguf

FILE_NAME = "model.gguf"
CONTEXT_TOKENS = 2048
"""llama.cpp allocates its cache for this many tokens. The longest call fits."""

_TYPES = {"int8": "LLAMA_FTYPE_MOSTLY_Q8_0", "int4": "LLAMA_FTYPE_MOSTLY_Q4_0"}


class LlamaCpp:
    """llama.cpp's own tools turn flash attention on, and the binding turns it off."""

    def __init__(self, *, flash_attention: bool) -> None:
        self._flash_attention = flash_attention

    def supports(self, has_encoder: bool, precision: str) -> bool:
        return not has_encoder and precision in _TYPES

    def convert(self, model: str, precision: str, folder: Path) -> None:
        quantize(model, precision, folder / FILE_NAME)
        save_prompting(model, folder)
        (folder / "tokenizer.json").unlink()  # The GGUF file has its own.

    def loader(self, threads: int) -> Callable[[Path], Callable[..., Any]]:
        import llama_cpp

        from benchmarks.peers.llama_model import LlamaModel

        refuse_slow_build(llama_cpp.llama_print_system_info().decode())

        def load(folder: Path) -> Callable[..., Any]:
            path = folder / FILE_NAME
            model = LlamaModel(path, CONTEXT_TOKENS, threads, self._flash_attention)
            return self.runner(model, folder)

        return load

    def runner(self, model: Any, folder: Path) -> Callable[..., Any]:
        template, _ = read_prompting(folder)
        return partial(_generate, model, template)


def quantize(model: str, precision: str, target: Path) -> None:
    """Runs the function behind `llama-quantize`, with its defaults.

    So Q4_0 keeps the output matrix at Q6_K, or at Q8_0 if its width is no multiple of 256.
    """
    import llama_cpp

    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    source = target.with_name("fp32.gguf")
    write_gguf(model, source)
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, _TYPES[precision])
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)):
        raise RuntimeError(f"llama.cpp cannot quantize {model}")
    source.unlink()


def refuse_slow_build(system_info: str) -> None:
    if platform.machine() in ("x86_64", "AMD64") and "AVX2 = 1" not in system_info:
        raise RuntimeError("llama.cpp was built without AVX2: build it on this machine")


def _generate(
    model: Any,
    template: str,
    texts: list[str],
    max_new_tokens: int,
    min_new_tokens: int = 0,
    num_beams: int = 1,
    **settings: Any,
) -> list[Output]:
    """Runs the texts as one batch, from an empty cache."""
    from benchmarks.peers.llama_model import Sampler

    if num_beams != 1:
        raise ValueError("llama.cpp has no beam search")
    unread = {row: model.tokenize(template.format(text)) for row, text in enumerate(texts)}
    rows, times = [list[int]() for _ in texts], list[float]()
    model.reset(len(texts))
    with ExitStack() as stack:
        samplers = [stack.enter_context(closing(Sampler(model, **settings))) for _ in texts]
        while unread and len(times) < max_new_tokens:
            for row, index in model.read(unread).items():
                if len(times) < min_new_tokens:
                    model.logits(index)[model.eos] = float("-inf")
                rows[row].append(samplers[row].pick(index))
            unread = {row: rows[row][-1:] for row in unread if rows[row][-1] != model.eos}
            times.append(time.perf_counter())
    return [Output(model.detokenize(ids), ids, list(enumerate(times, 1))) for ids in rows]
