"""Step."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream, code_points


def normalize(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    for code in reversed(code_points(step["prepend"])):
        stream = stream.insert(stream.opens_piece, code)
    return stream
