"""Steps that remove characters at the edges of tokens.

`Strip` removes up to `start` leading and `stop` trailing copies of a character from each token.
`StripAfter` is onnxbake's own, for M2M-100. It removes the spaces that follow one of its `tokens`.
"""

from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.core.ragged import last_true, mask_at, next_true
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.trie import Trie


def decode(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    is_other = stream.codes != ord(step["content"])
    positions = arange(stream.length)
    # The nearest position on each side that has another code. At a token's edge it is a marker.
    left, right = last_true(is_other), next_true(is_other)
    leading = ~stream.is_text[left] & (positions - left <= step["start"])
    trailing = ~stream.is_text[right] & (right - positions <= step["stop"])
    return stream.keep(is_other | ~(leading | trailing))


def decode_after(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    tokens = stream.words
    is_listed = Trie(dict.fromkeys(step["tokens"], 0)).exact_values(stream.codes, tokens) >= 0
    ends_listed = mask_at(tokens.ends[is_listed] - 1, stream.length)
    is_space = stream.codes == ord(" ")
    follows_listed = ends_listed[last_true(~is_space & (stream.codes != SPLIT))]
    return stream.keep(~(is_space & follows_listed))
