"""`WhitespaceSplit` and `Whitespace`, which both split on white space and remove it."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import CodeMask, Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_characters
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.lookup import member


def whitespace_split(stream: Stream, _step: Step, unicode: Unicode) -> Stream:
    space = member(unicode.with_property("White_Space"), stream.codes)
    return stream.with_codes(where(space, SPLIT, stream.codes))


def pre_tokenize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    """`Whitespace` also splits between word characters and others, so "a?!" is "a" and "?!"."""
    stream = whitespace_split(stream, step, unicode)
    return split_on_characters(stream, word_characters(unicode), "Contiguous")


def word_characters(unicode: Unicode) -> CodeMask:
    r"""`\w`, as `Whitespace` and the `single_word` flag of added tokens mean it."""
    return unicode.isolated_by({"type": "Whitespace"}, "!")
