"""Step."""

from collections.abc import Sequence
from itertools import takewhile

from onnxbake.graphs.core.array import INT64
from onnxbake.graphs.core.functions import arange, maximum, minimum, table, where
from onnxbake.graphs.tokenizer.byte_level import SPACE
from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.protocol import Encoding


def trim_offsets(encoding: Encoding, step: Step, tokens: Sequence[str]) -> Encoding:
    """Leave the spaces at a token's ends out of its offsets."""

    def spaces(text: str) -> int:
        return len(
            list(takewhile(lambda character: character == SPACE or character.isspace(), text))
        )

    ids, starts, ends, words = encoding
    leading = table([*(spaces(token) for token in tokens), 0])[ids]
    trailing = table([*(spaces(token[::-1]) for token in tokens), 0])[ids]
    if step["add_prefix_space"]:  # That space is not in the text.
        is_first = (arange(ids.size(1)) == 0) | (starts == 0)
        leading = leading - (is_first & (leading == 1)).astype(INT64)
    starts = minimum(starts + leading, ends)
    ends = where(ends >= trailing, maximum(ends - trailing, starts), ends)
    return Encoding(ids, starts, ends, words)
