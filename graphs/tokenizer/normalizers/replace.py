"""Step."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex.matching import match_ends, pattern_of
from onnxbake.graphs.tokenizer.stream import Stream


def replace(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    """The `Replace` step, of normalizers and decoders alike."""
    return stream.replace(match_ends(stream.codes, pattern_of(step), unicode), [step["content"]])
