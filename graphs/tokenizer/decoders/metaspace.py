"""`Metaspace`: turns each "▁", or another `replacement`, back into a space.

In a row's first token they are removed instead, unless `prepend_scheme` is "never".
"""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream


def decode(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    is_replacement = stream.codes == ord(step["replacement"])
    spaced = stream.with_codes(where(is_replacement, ord(" "), stream.codes))
    if step["prepend_scheme"] == "never":
        return spaced
    in_first_token = stream.codes[last_true(~stream.is_text)] == ROW
    return spaced.keep(~(is_replacement & in_first_token))
