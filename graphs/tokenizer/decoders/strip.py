"""`Strip`: removes up to `start` leading and `stop` trailing copies of a character per token."""

from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream


def decode(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    is_other = stream.codes != ord(step["content"])
    positions = arange(stream.length)
    # The nearest position on each side that has another code. At a token's edge it is a marker.
    left, right = last_true(is_other), next_true(is_other)
    leading = ~stream.is_text[left] & (positions - left <= step["start"])
    trailing = ~stream.is_text[right] & (right - positions <= step["stop"])
    return stream.keep(is_other | ~(leading | trailing))
