r"""`ByteLevel`: splits with GPT-2's pattern, and writes each byte in the byte-level alphabet.

The pattern is built into the library, so the step's description does not hold it:

    's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+

But for the contractions, whether a match starts at a character depends only on the kinds of that
character and of its two neighbours. So one table does the work of a compiled regex's 250 nodes.
"""

import itertools

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import nonzero, pad, scatter
from onnxbake.graphs.tokenizer.byte_level import to_alphabet
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.tables.lookup import flags, look_up
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape

_CONTRACTIONS = "'(?:[stmd]|[rv]e|ll)"

_KINDS = _OTHER, _LETTER, _NUMBER, _SPACE, _WHITE_SPACE, _MARKER = range(6)
_VISIBLE = (_OTHER, _LETTER, _NUMBER)


def pre_tokenize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    if step["add_prefix_space"]:
        tape = tape.insert(tape.is_word_start & (tape.codes != ord(" ")), ord(" "))
    if step["use_regex"]:
        tape = tape.insert(_word_starts(tape.codes, unicode), SPLIT)
    return to_alphabet(tape)


def _word_starts(codes: Array, unicode: Unicode) -> Array:
    """A mask that is true where a match of the pattern starts."""
    classes = {_LETTER: r"\p{L}", _NUMBER: r"\p{N}", _SPACE: "[ ]", _WHITE_SPACE: r"\s"}
    kind_of = np.select([*map(unicode.in_class, classes.values())], [*classes], _OTHER)
    kinds = look_up(kind_of, codes, _MARKER)
    around = pad(kinds, 1, 1, _MARKER)
    trios = (around[:-2] * len(_KINDS) + kinds) * len(_KINDS) + around[2:]
    is_start = flags([_starts_word(*trio) for trio in itertools.product(_KINDS, repeat=3)])[trios]

    def with_contractions() -> Array:
        ends = match_ends(codes, syntax.parse(_CONTRACTIONS), unicode)
        starts = nonzero(is_start & (ends >= 0))
        return scatter(scatter(is_start, starts + 1, False), ends[starts], True)

    return cond((codes == ord("'")).any(), with_contractions, lambda: is_start)


def _starts_word(before: int, kind: int, after: int) -> bool:
    if kind == _MARKER:
        return False
    if kind in _VISIBLE:
        return before not in (kind, _SPACE)
    # A run of white space leaves its last character to what follows, or on its own.
    return before not in (_SPACE, _WHITE_SPACE) or after in _VISIBLE
