"""`WordPiece`: each token but the first loses its prefix, such as "##", or else gains a space."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.decoders.cleanup import clean_up_wordpiece
from onnxbake.graphs.tokenizer.decoders.join import join_with_spaces, starts_later_token
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.tape import Tape


def decode(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    if step["prefix"]:
        tape = join_with_spaces(tape)
        ends = match_ends(tape.codes, syntax.literal(" " + step["prefix"]), unicode)
        tape = tape.replace(where(starts_later_token(tape), ends, -1), [""])
    if step["cleanup"]:
        return clean_up_wordpiece(tape)
    return tape
