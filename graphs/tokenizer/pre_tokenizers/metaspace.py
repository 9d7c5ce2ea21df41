"""Step."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_before
from onnxbake.graphs.tokenizer.stream import Stream


def pre_tokenize(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    meta = ord(step["replacement"])
    stream = stream.with_codes(where(stream.codes == ord(" "), meta, stream.codes))
    if step["prepend_scheme"] != "never":
        bare = stream.opens_piece & (stream.codes != meta)
        first_only = step["prepend_scheme"] == "first"
        stream = stream.insert(bare & (stream.origins == 0) if first_only else bare, meta)
    return split_before(stream, stream.codes == meta) if step["split"] else stream
