"""`Metaspace`: writes each space as a visible character, usually "▁", which starts a word.

`prepend_scheme` says where one is added if it is missing: "always" after every marker, "first" only
at the start of the original text, or "never".
"""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_before
from onnxbake.graphs.tokenizer.stream import Stream


def pre_tokenize(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    replacement = ord(step["replacement"])
    stream = stream.with_codes(where(stream.codes == ord(" "), replacement, stream.codes))
    if step["prepend_scheme"] != "never":
        needs_prefix = stream.is_word_start & (stream.codes != replacement)
        if step["prepend_scheme"] == "first":
            needs_prefix = needs_prefix & (stream.origins == 0)
        stream = stream.insert(needs_prefix, replacement)
    return split_before(stream, stream.codes == replacement) if step["split"] else stream
