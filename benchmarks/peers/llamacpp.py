"""The peer llama.cpp, through llama-cpp-python, at Q8_0 and Q4_0. It is run on Llama models only.

pip builds the library from source, for the processor that it runs on. A prebuilt one may lack the
vector instructions, and would be no fair peer, so such a build is refused.
"""

import ctypes
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.backend import Generate, Output, read_prompting, save_prompting
from benchmarks.peers.gguf_file import write_gguf

_TYPES = {"int8": "LLAMA_FTYPE_MOSTLY_Q8_0", "int4": "LLAMA_FTYPE_MOSTLY_Q4_0"}
_FILE_NAME = "model.gguf"
_CONTEXT_TOKENS = 2304
"""llama.cpp allocates its cache for this many tokens. The longest workload fits."""


class LlamaCpp:
    def __init__(self, *, flash_attention: bool) -> None:
        self._flash_attention = flash_attention

    def supports(self, has_encoder: bool, precision: str) -> bool:
        return not has_encoder and precision in _TYPES

    def convert(self, model: str, precision: str, folder: Path) -> None:
        import llama_cpp

        source, target = folder / "fp32.gguf", folder / _FILE_NAME
        write_gguf(model, source)
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = getattr(llama_cpp, _TYPES[precision])
        if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)):
            raise RuntimeError(f"llama.cpp cannot quantize {model}")
        source.unlink()
        save_prompting(model, folder)
        (folder / "tokenizer.json").unlink()  # The GGUF file has its own.

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        import llama_cpp

        features = llama_cpp.llama_print_system_info().decode()
        if platform.machine() in ("x86_64", "AMD64") and "AVX2 = 1" not in features:
            cure = "install llama-cpp-python from source on this machine"
            raise RuntimeError(f"llama.cpp was built without AVX2 ({features}): {cure}")

        def load(folder: Path) -> Generate:
            model = llama_cpp.Llama(
                str(folder / _FILE_NAME),
                n_ctx=_CONTEXT_TOKENS,
                n_threads=threads,
                n_threads_batch=threads,
                flash_attn=self._flash_attention,
                verbose=False,
            )
            template, _ = read_prompting(folder)
            return lambda texts, **parameters: [
                _greedy(model, template.format(text), **parameters) for text in texts
            ]

        return load


def _greedy(
    model: Any, prompt: str, num_beams: int, max_new_tokens: int, min_new_tokens: int = 0
) -> Output:
    """Reads the logits in place, which is faster than the library's Python sampling loop."""
    import llama_cpp

    if num_beams != 1:
        raise ValueError("llama.cpp has no beam search")
    model.reset()  # Or it would reuse the cache of the same prompt from the run before.
    tokens = model.tokenize(prompt.encode(), add_bos=False, special=True)
    eos, ids = model.token_eos(), list[int]()
    while len(ids) < max_new_tokens and eos not in ids[-1:]:
        model.eval(ids[-1:] or tokens)
        pointer = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        logits = np.ctypeslib.as_array(pointer, [model.n_vocab()])
        if len(ids) < min_new_tokens:
            logits[eos] = -np.inf
        ids.append(int(logits.argmax()))
    return Output(model.detokenize(ids).decode(errors="replace"), ids)
