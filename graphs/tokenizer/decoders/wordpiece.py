"""`WordPiece`: each token but the first loses its prefix, such as "##", or else gains a space."""

from onnxbake.graphs.core.functions import where
from onnxbake.graphs.tokenizer.decoders.cleanup import clean_up_wordpiece
from onnxbake.graphs.tokenizer.decoders.join import join_with_spaces, starts_later_token
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.stream import Stream


def decode(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    if step["prefix"]:
        stream = join_with_spaces(stream)
        ends = match_ends(stream.codes, syntax.literal(" " + step["prefix"]), unicode)
        stream = stream.replace(where(starts_later_token(stream), ends, -1), [""])
    if step["cleanup"]:
        return clean_up_wordpiece(stream)
    return stream
