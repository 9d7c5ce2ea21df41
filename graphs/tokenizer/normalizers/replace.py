"""`Replace`: replaces each match of a string or regular expression. It is also a decoder."""

from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex.matching import match_ends, pattern_of
from onnxbake.graphs.tokenizer.stream import Stream


def replace(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    return stream.replace(match_ends(stream.codes, pattern_of(step), unicode), [step["content"]])
