"""`Metaspace`: writes each space as a visible character, usually "▁", which starts a word.

`prepend_scheme` says where one is added if it is missing: "always" after every marker, "first" only
at the start of the original text, or "never".
"""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream


def reads_origins(step: Step) -> bool:
    """Whether a pre-tokenizer's step is one that needs a stream with origins."""
    return (step["type"], step.get("prepend_scheme")) == ("Metaspace", "first")


def pre_tokenize(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    replacement = ord(step["replacement"])
    stream = stream.with_codes(where(stream.codes == ord(" "), replacement, stream.codes))
    if step["prepend_scheme"] != "never":
        needs_prefix = stream.is_word_start & (stream.codes != replacement)
        if reads_origins(step):
            needs_prefix = needs_prefix & (stream.known_origins == 0)
        stream = stream.insert(needs_prefix, replacement)
    return stream.insert(stream.codes == replacement, SPLIT) if step["split"] else stream
