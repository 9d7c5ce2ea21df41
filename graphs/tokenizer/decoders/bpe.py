"""`BPEDecoder`: turns each end-of-word suffix into a space, or removes it in a row's last token."""

from onnxbake.graphs.core.functions import following, where
from onnxbake.graphs.core.ragged import next_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.tape import Tape


def decode(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    ends = match_ends(tape.codes, syntax.literal(step["suffix"]), unicode)
    token_end = next_true(~tape.is_text)
    in_last_token = ((tape.codes == ROW) | (following(tape.codes, ROW) == ROW))[token_end]
    return tape.replace(ends, [" ", ""], where(in_last_token, 1, 0))
