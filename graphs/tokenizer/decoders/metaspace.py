"""`Metaspace`: turns each "▁", or another `replacement`, back into a space.

In a row's first token they are removed instead, unless `prepend_scheme` is "never".
"""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tape import Tape


def decode(tape: Tape, step: Step, _unicode: Unicode) -> Tape:
    is_replacement = tape.codes == ord(step["replacement"])
    spaced = tape.with_codes(where(is_replacement, ord(" "), tape.codes))
    if step["prepend_scheme"] == "never":
        return spaced
    in_first_token = tape.codes[last_true(~tape.is_text)] == ROW
    return spaced.keep(~(is_replacement & in_first_token))
