"""`Digits`: splits off each number or, with `individual_digits`, each digit."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_characters
from onnxbake.graphs.tokenizer.stream import Stream

_DIGITS = {"type": "Digits", "individual_digits": True}
"""A digit is whatever this step of the library splits off from letters."""


def pre_tokenize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    behavior = "Isolated" if step["individual_digits"] else "Contiguous"
    return split_on_characters(stream, unicode.isolated_by(_DIGITS, "a"), behavior)
