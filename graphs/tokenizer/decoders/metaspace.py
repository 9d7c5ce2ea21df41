"""Step."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream


def decode(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    meta = stream.codes == ord(step["replacement"])
    spaced = stream.with_codes(where(meta, ord(" "), stream.codes))
    if step["prepend_scheme"] == "never":
        return spaced
    in_first_token = stream.codes[last_true(~stream.is_text)] == ROW
    return spaced.keep(~(meta & in_first_token))
