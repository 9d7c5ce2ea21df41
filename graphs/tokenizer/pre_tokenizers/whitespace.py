"""Step."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.description import CodeMask, Step, Unicode
from onnxbake.graphs.tokenizer.pre_tokenizers.split import split_on_characters
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.lookup import member


def whitespace_split(stream: Stream, _step: Step, unicode: Unicode) -> Stream:
    space = member(unicode.having("White_Space"), stream.codes)
    return stream.with_codes(where(space, SPLIT, stream.codes))


def pre_tokenize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    stream = whitespace_split(stream, step, unicode)
    return split_on_characters(stream, word_characters(unicode), "Contiguous")


def word_characters(unicode: Unicode) -> CodeMask:
    r"""`\w`, as `Whitespace` and the `single_word` flag of added tokens mean it."""
    return unicode.set_apart({"type": "Whitespace"}, "!")
