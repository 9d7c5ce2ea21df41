"""Step."""

from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream


def decode(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    """Take up to `start` and `stop` copies of a character off each token's ends."""
    other, positions = stream.codes != ord(step["content"]), arange(stream.length)
    left, right = last_true(other), next_true(other)
    leading = ~stream.is_text[left] & (positions - left <= step["start"])
    trailing = ~stream.is_text[right] & (right - positions <= step["stop"])
    return stream.keep(other | ~(leading | trailing))
