"""`BPEDecoder`: turns each end-of-word suffix into a space, or removes it in a row's last token."""

from onnxbake.graphs.core.functions import following, where
from onnxbake.graphs.core.ragged import next_true
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.regex.matching import match_ends
from onnxbake.graphs.tokenizer.stream import Stream


def decode(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    ends = match_ends(stream.codes, syntax.literal(step["suffix"]), unicode)
    token_end = next_true(~stream.is_text)
    in_last_token = ((stream.codes == ROW) | (following(stream.codes, ROW) == ROW))[token_end]
    return stream.replace(ends, [" ", ""], where(in_last_token, 1, 0))
