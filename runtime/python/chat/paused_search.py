"""`PausedSearch`, which repeats a call of the graph and hands it the state, until it has ended."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from onnxbake.calling.caller import Caller
from onnxbake.calling.cancellation import Cancellation
from onnxbake.calling.outputs import PAUSED, Result, read_results
from onnxbake.errors import InputError
from onnxbake.tensors import Tensors

_CALL_SECONDS = 0.15
_MAX_CHUNK_TOKENS = 16
_PROMPT_TOKENS_PER_TOKEN = 64
"""A pause copies the prompt's cache, so a longer prompt has to pause less often."""


class PausedSearch:
    """The search for one answer, between two calls. Creating it makes the first call.

    `prompt` has the tensors that only the first call gets: the text, and any roles and earlier
    state. `parameters` are repeated in every call.
    """

    so_far: Result
    """All that the calls have returned. Its finish reason is the last call's."""

    state: Tensors

    def __init__(
        self, caller: Caller, prompt: Tensors, parameters: Tensors, cancellation: Cancellation
    ) -> None:
        self._caller = caller
        self._parameters = caller.with_seed(parameters)
        self._chunk_tokens = 1
        self.so_far = self._call(prompt, cancellation)

    @property
    def has_ended(self) -> bool:
        return self.so_far.finish_reason != PAUSED

    def resume(self, cancellation: Cancellation) -> str:
        """Makes the next call, and returns its new text, which may be empty."""
        new, old = self._call(self.state, cancellation), self.so_far
        growing = [name for name in ("output", "output_ids", "reasoning") if hasattr(new, name)]
        self.so_far = replace(new, **{it: getattr(old, it) + getattr(new, it) for it in growing})
        return new.output

    def _call(self, inputs: Tensors, cancellation: Cancellation) -> Result:
        # A `chunk_tokens` among the parameters replaces ours.
        paced = {"chunk_tokens": np.array([self._chunk_tokens], np.int64)}
        started = perf_counter()
        feeds = {**paced, **self._parameters, **inputs}
        outputs = self._caller.run(feeds, cancellation, with_state=True)
        self.state = self._caller.next_state(outputs)
        ((result,),) = read_results(outputs)
        counts = len(result.output_ids), len(result.input_ids)
        self._chunk_tokens = next_chunk_tokens(*counts, perf_counter() - started)
        return result


def next_chunk_tokens(tokens: int, prompt_tokens: int, seconds: float) -> int:
    """Returns how many tokens to ask for, after a call that took `seconds` for `tokens`."""
    in_time = int(tokens * _CALL_SECONDS / seconds) if seconds else _MAX_CHUNK_TOKENS
    return min(max(in_time, prompt_tokens // _PROMPT_TOKENS_PER_TOKEN, 1), _MAX_CHUNK_TOKENS)


def require_one_sequence(caller: Caller, parameters: Tensors) -> None:
    """Raises if `num_return_sequences` is above 1, whether it is given or baked."""
    name = "num_return_sequences"
    given = parameters[name].tolist() if name in parameters else []
    if max(given or [caller.metadata["defaults"].get(name, 1)]) > 1:
        raise InputError(f"a stream or a conversation has one answer: set {name} to 1")
