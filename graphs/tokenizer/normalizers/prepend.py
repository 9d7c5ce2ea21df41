"""`Prepend`: puts a string before each text, and before the text after each added token."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream, code_points


def normalize(stream: Stream, step: Step, _unicode: Unicode) -> Stream:
    for code in reversed(code_points(step["prepend"])):
        stream = stream.insert(stream.is_word_start, code)
    return stream
