"""`Strip`: removes white space at the ends of each text, and next to added tokens."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.ragged import last_true, next_true
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tables.lookup import member
from onnxbake.graphs.tokenizer.tape import Tape


def normalize(tape: Tape, step: Step, unicode: Unicode) -> Tape:
    is_space = member(unicode.with_property("White_Space"), tape.codes)

    def at_edge(enabled: bool, nearest_non_space: Array) -> Array:
        """True for a space whose nearest non-space on one side is a marker, if `enabled`."""
        return is_space & ~tape.is_text[nearest_non_space] & enabled

    leading = at_edge(step["strip_left"], last_true(~is_space))
    trailing = at_edge(step["strip_right"], next_true(~is_space))
    return tape.keep(~(leading | trailing))
