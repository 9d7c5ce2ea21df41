"""Recognizes that memory has run out, and makes an error that says what to lower."""

import re

from onnxbake.errors import BundleError

_NO_MEMORY = re.compile(
    "bad_alloc|bad allocation|failed to allocate|cannot allocate memory", re.IGNORECASE
)
"""The messages of C++, of ONNX Runtime's arena and of the system. There is no error code."""


def caused(error: Exception) -> bool:
    """Returns whether a lack of memory caused `error`."""
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def while_loading(path: object) -> BundleError:
    cure = "bake with a lower --precision, use a smaller model, or allow more memory"
    return BundleError(f"out of memory while loading {path}: {cure}")


def in_a_call(task: str) -> BundleError:
    cure = "give fewer or shorter texts"
    if task == "generate":
        cure += ", or lower max_input_length, max_new_tokens, num_beams or num_return_sequences"
    return BundleError(f"out of memory in this call: {cure}")
