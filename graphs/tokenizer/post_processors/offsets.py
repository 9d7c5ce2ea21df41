"""The `trim_offsets` option of the `ByteLevel` and `RobertaProcessing` post-processors."""

from collections.abc import Sequence
from itertools import takewhile

from onnxbake.graphs.core.array import INT64
from onnxbake.graphs.core.functions import arange, maximum, minimum, table, where
from onnxbake.graphs.tokenizer.byte_level import SPACE
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.protocol import Encoding


def trim_offsets(encoding: Encoding, step: Step, tokens: Sequence[str]) -> Encoding:
    """Leave the spaces at a token's ends out of its offsets. `tokens` is the text of each id."""

    def is_space(character: str) -> bool:
        return character == SPACE or character.isspace()

    def leading_spaces(text: str) -> int:
        return len(list(takewhile(is_space, text)))

    ids, starts, ends, words = encoding
    # The last entry of each table is for padding, whose id is -1.
    leading = table([*(leading_spaces(token) for token in tokens), 0])[ids]
    trailing = table([*(leading_spaces(token[::-1]) for token in tokens), 0])[ids]
    if step["add_prefix_space"]:  # The space that was added to the first token is not in the text.
        is_first = (arange(ids.size(1)) == 0) | (starts == 0)
        leading = leading - (is_first & (leading == 1)).astype(INT64)
    starts = minimum(starts + leading, ends)
    ends = where(ends >= trailing, maximum(ends - trailing, starts), ends)
    return Encoding(ids, starts, ends, words)
