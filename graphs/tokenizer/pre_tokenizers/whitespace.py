"""`WhitespaceSplit` and `Whitespace`, which both split on white space and remove it."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import CodeMask, Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_characters
from onnxbake.graphs.tokenizer.tables.lookup import member
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape


def whitespace_split(tape: Tape, _step: Step, unicode: Unicode) -> Tape:
    space = member(unicode.with_property("White_Space"), tape.codes)
    return tape.with_codes(where(space, SPLIT, tape.codes))


def pre_tokenize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    """`Whitespace` also splits between word characters and others, so "a?!" is "a" and "?!"."""
    tape = whitespace_split(tape, step, unicode)
    return split_on_characters(tape, word_characters(unicode), "Contiguous")


def word_characters(unicode: Unicode) -> CodeMask:
    r"""`\w`, as `Whitespace` and the `single_word` flag of added tokens mean it."""
    return unicode.isolated_by({"type": "Whitespace"}, "!")
