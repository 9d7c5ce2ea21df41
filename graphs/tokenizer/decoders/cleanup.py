"""Removes the spaces that joining tokens leaves before punctuation and English contractions.

The replacements apply in order. WordPiece's list is that of transformers with one more entry in the
middle, for "do not", so the shared entries are kept in two parts.
"""

from collections.abc import Mapping

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, pad, scalar, table, where
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.tape import Tape, code_points

_BEFORE_DO_NOT = {text: text.strip() for text in (" .", " ?", " !", " ,", " ' ", " n't", " 'm")}
_AFTER_DO_NOT = {text: text.strip() for text in (" 's", " 've", " 're")}

CLEANED_CHARACTERS = frozenset("".join(_BEFORE_DO_NOT | _AFTER_DO_NOT))
"""The characters of the patterns of `clean_up_spaces`, each of which starts with a space."""


def clean_up_spaces(tape: Tape) -> Tape:
    """transformers' `clean_up_tokenization_spaces`."""
    return _replace_each(tape, _BEFORE_DO_NOT | _AFTER_DO_NOT)


def clean_up_wordpiece(tape: Tape) -> Tape:
    """The `cleanup` option of the `WordPiece` decoder."""
    return _replace_each(tape, _BEFORE_DO_NOT | {" do not": " don't"} | _AFTER_DO_NOT)


def _replace_each(tape: Tape, replacements: Mapping[str, str]) -> Tape:
    """Apply the replacements one after another. A loop over them keeps the graph small."""
    longest = max(map(len, replacements))
    patterns = table([code_points(text) + [-1] * (longest - len(text)) for text in replacements])
    lengths = table([len(text) for text in replacements])

    def replace_one(index: Array, codes: Array) -> list[Array]:
        positions = arange(codes.size())
        length = lengths[index]
        # [positions, longest]: the text from each position on. No code equals a pattern's padding.
        windows = pad(codes, 0, longest, ROW)[positions[:, None] + arange(longest)]
        ends = where((windows == patterns[index]).sum(1) == length, positions + length, -1)
        return [index + 1, Tape(codes).replace(ends, [*replacements.values()], index).codes]

    _, codes = while_loop(lambda n, _: n < len(replacements), replace_one, [scalar(0), tape.codes])
    return Tape(codes)
