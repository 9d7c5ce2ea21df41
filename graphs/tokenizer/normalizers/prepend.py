"""`Prepend`: puts a string before each text, and before the text after each added token."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tape import Tape, code_points


def normalize(tape: Tape, step: Step, _unicode: Unicode) -> Tape:
    for code in reversed(code_points(step["prepend"])):
        tape = tape.insert(tape.is_word_start, code)
    return tape
