"""Step."""

import string

from onnxbake.graphs.core.functions import following, nonzero, previous, scatter, where
from onnxbake.graphs.core.ragged import covered, histogram
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import REPLACEMENT
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.trie import Trie


def decode(stream: Stream, _step: Step, _unicode: Unicode) -> Stream:
    """Each run of byte tokens becomes its text. In a run that is not UTF-8, each byte is U+FFFD."""
    digits = [high + low for high in string.hexdigits for low in string.hexdigits]
    words = stream.words
    values = Trie({f"<0x{pair}>": int(pair, 16) for pair in digits}).exactly(stream.codes, words)
    found = nonzero(values >= 0)
    starts, ends, values = words.starts[found], words.ends[found], values[found]

    def decoded() -> Stream:
        opens_run = starts != previous(ends, -2) + 1
        run = opens_run.cumsum()
        data = Stream(values, starts).insert(opens_run, SPLIT)  # A mark keeps the runs apart.
        first, codes = utf8.from_bytes(data.codes)
        places, codes = data.origins[first][codes != SPLIT], codes[codes != SPLIT]
        run_at = scatter(stream.codes, starts, run)
        broken = histogram(run_at[places[codes == utf8.INVALID]], run[-1] + 1)[run] > 0

        # Each token shrinks to its first position, which holds a character or nothing.
        text = scatter(scatter(stream.codes, starts, utf8.INVALID), places, codes)
        text = scatter(text, starts[broken], REPLACEMENT)
        joins_next = ~broken & ~following(opens_run, True)
        dropped = covered(starts + 1, where(joins_next, ends + 1, ends), stream.length)
        return stream.with_codes(text).keep(~dropped & (text != utf8.INVALID))

    return stream.when(found.size() > 0, decoded)
