"""A model and a sampler on llama.cpp's C interface, used as its own tools use them.

The binding's class `Llama` would be a slower peer. It cannot batch, it detokenizes the whole answer
after each token, and it applies a grammar to every token of the vocabulary at each step.
"""

import ctypes
import json
import logging
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
import numpy.typing as npt
from llama_cpp.llama_grammar import json_schema_to_gbnf

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
_LONGEST_TOKEN_BYTES = 256
_gbnf_of = cache(json_schema_to_gbnf)


class LlamaModel:
    def __init__(self, path: Path, context_tokens: int, threads: int, flash: bool) -> None:
        logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
        llama.llama_backend_init()
        model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        if not model:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        self._model: Any = model
        self.vocab: Any = llama.llama_model_get_vocab(model)
        self.eos: int = llama.llama_vocab_eos(self.vocab)
        self._vocab_size = llama.llama_vocab_n_tokens(self.vocab)
        self._settings = llama.llama_context_default_params()
        self._settings.n_ctx = context_tokens
        self._settings.n_threads = self._settings.n_threads_batch = threads
        if not flash:
            self._settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self._batch: Any = llama.llama_batch_init(context_tokens, 0, 1)
        self.context: Any = llama.llama_init_from_model(model, self._settings)
        self._lengths = [0]

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        tokens = (llama.llama_token * len(data))()
        count = llama.llama_tokenize(self.vocab, data, len(data), tokens, len(data), False, True)
        return list(tokens[:count])

    def detokenize(self, ids: Sequence[int]) -> str:
        tokens = (llama.llama_token * len(ids))(*ids)
        text = ctypes.create_string_buffer(_LONGEST_TOKEN_BYTES * len(ids))
        size = llama.llama_detokenize(self.vocab, tokens, len(ids), text, len(text), False, False)
        return text.raw[:size].decode(errors="replace")

    def reset(self, rows: int) -> None:
        """Empties the cache. Another number of rows needs a new context, which a warm-up makes."""
        if rows != len(self._lengths):
            llama.llama_free(self.context)
            self._settings.n_seq_max = rows
            self.context = llama.llama_init_from_model(self._model, self._settings)
        memory: Any = llama.llama_get_memory(self.context)
        llama.llama_memory_clear(memory, False)
        self._lengths = [0] * rows

    def read(self, rows: Mapping[int, Sequence[int]], all_logits: bool = False) -> dict[int, int]:
        """Reads more tokens of some rows. Returns the index of each row's last logits."""
        batch, size, last = self._batch, 0, {}
        for row, tokens in rows.items():
            for position, token in enumerate(tokens, self._lengths[row]):
                batch.token[size], batch.pos[size], batch.logits[size] = token, position, all_logits
                batch.n_seq_id[size], batch.seq_id[size][0] = 1, row
                size += 1
            batch.logits[size - 1], last[row] = True, size - 1
            self._lengths[row] += len(tokens)
        batch.n_tokens = size
        if status := llama.llama_decode(self.context, batch):
            raise RuntimeError(f"llama_decode returned {status}")
        return last

    def logits(self, index: int) -> npt.NDArray[np.float32]:
        """Returns a view of the library's own buffer, which the next `read` overwrites."""
        pointer: Any = llama.llama_get_logits_ith(self.context, index)
        return np.ctypeslib.as_array(pointer, [self._vocab_size])


class Sampler:
    """Picks the tokens of one row: greedily, by sampling, or greedily under a JSON schema."""

    def __init__(
        self,
        model: LlamaModel,
        json_schema: dict[str, Any] | None = None,
        do_sample: bool = False,
        **sampling: Any,
    ) -> None:
        self._model = model
        self._chain: Any = _sampling_chain(**sampling) if do_sample else None
        self._grammar: Any = None
        if json_schema:
            rules = _gbnf_of(json.dumps(json_schema)).encode()
            self._grammar = llama.llama_sampler_init_grammar(model.vocab, rules, b"root")

    def pick(self, index: int) -> int:
        if self._chain:
            return int(llama.llama_sampler_sample(self._chain, self._model.context, index))
        logits = self._model.logits(index)
        token = int(logits.argmax())
        if self._grammar:
            # As in llama.cpp's tools, the whole vocabulary is checked only if the best token fails.
            if self._allowed(logits, np.array([token])).max() == -np.inf:
                token = int(self._allowed(logits, np.arange(len(logits))).argmax())
            llama.llama_sampler_accept(self._grammar, token)
        return token

    def close(self) -> None:
        for sampler in filter(None, (self._chain, self._grammar)):
            llama.llama_sampler_free(sampler)

    def _allowed(self, logits: npt.NDArray[Any], tokens: npt.NDArray[Any]) -> npt.NDArray[Any]:
        """Returns the logits of the tokens, with minus infinity for those that the grammar bans."""
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"], candidates["logit"] = tokens, logits[tokens]
        data = candidates.ctypes.data_as(llama.llama_token_data_p)
        array: Any = llama.llama_token_data_array(data, len(tokens), -1, False)
        llama.llama_sampler_apply(self._grammar, ctypes.byref(array))
        return candidates["logit"]


def _sampling_chain(temperature: float, top_k: int, top_p: float, seed: int) -> Any:
    """The temperature comes before top_p, as in transformers."""
    chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
    for sampler in (
        llama.llama_sampler_init_top_k(top_k),
        llama.llama_sampler_init_temp(temperature),
        llama.llama_sampler_init_top_p(top_p, 1),
        llama.llama_sampler_init_dist(seed),
    ):
        llama.llama_sampler_chain_add(chain, sampler)
    return chain
