"""Steps that remove characters at the edges of tokens.

`Strip` removes up to `start` leading and `stop` trailing copies of a character from each token.
`StripAfter` is onnxbake's own, for M2M-100. It removes the spaces that follow one of its `tokens`.
"""

from onnxbake.graphs.core.functions import arange
from onnxbake.graphs.core.ragged import last_true, mask_at, next_true
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape


def decode(tape: Tape, step: Step, _unicode: Unicode) -> Tape:
    is_other = tape.codes != ord(step["content"])
    positions = arange(tape.length)
    # The nearest position on each side that has another code. At a token's edge it is a marker.
    left, right = last_true(is_other), next_true(is_other)
    leading = ~tape.is_text[left] & (positions - left <= step["start"])
    trailing = ~tape.is_text[right] & (right - positions <= step["stop"])
    return tape.keep(is_other | ~(leading | trailing))


def decode_after(tape: Tape, step: Step, _unicode: Unicode) -> Tape:
    tokens = tape.words
    is_listed = Trie(dict.fromkeys(step["tokens"], 0)).exact_values(tape.codes, tokens) >= 0
    ends_listed = mask_at(tokens.ends[is_listed] - 1, tape.length)
    is_space = tape.codes == ord(" ")
    follows_listed = ends_listed[last_true(~is_space & (tape.codes != SPLIT))]
    return tape.keep(~(is_space & follows_listed))
