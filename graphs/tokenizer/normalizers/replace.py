"""`Replace`: replaces each match of a string or regular expression. It is also a decoder."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex.matching import match_ends, pattern_of
from onnxbake.graphs.tokenizer.tape import Tape


def replace(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    return tape.replace(match_ends(tape.codes, pattern_of(step), unicode), [step["content"]])
