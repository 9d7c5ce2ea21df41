"""Step."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream


def normalize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    """Any step that treats each character alone."""
    return stream.translate(unicode.mapping(step))
