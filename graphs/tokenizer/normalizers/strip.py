"""Step."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import Stream
from onnxbake.graphs.tokenizer.tables.lookup import member


def normalize(stream: Stream, step: Step, unicode: Unicode) -> Stream:
    space = member(unicode.having("White_Space"), stream.codes)

    def at_edge(wanted: bool, nearest_other: Array) -> Array:
        return space & ~stream.is_text[nearest_other] & wanted

    leading = at_edge(step["strip_left"], last_true(~space))
    return stream.keep(~(leading | at_edge(step["strip_right"], next_true(~space))))
