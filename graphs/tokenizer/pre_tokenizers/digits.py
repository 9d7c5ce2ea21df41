"""`Digits`: splits off each number or, with `individual_digits`, each digit."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_characters
from onnxbake.graphs.tokenizer.tape import Tape

_DIGITS = {"type": "Digits", "individual_digits": True}
"""A digit is whatever this step of the library splits off from letters."""


def pre_tokenize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    behavior = "Isolated" if step["individual_digits"] else "Contiguous"
    return split_on_characters(tape, unicode.isolated_by(_DIGITS, "a"), behavior)
