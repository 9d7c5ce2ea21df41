"""Byte fallback: a character outside the vocabulary is spelled with tokens such as `<0xE2>`."""

import string
from collections.abc import Mapping

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import following, nonzero, previous, scatter, table, where
from onnxbake.graphs.core.ragged import covered, histogram
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import REPLACEMENT
from onnxbake.graphs.tokenizer.stream import SPLIT, TOKEN, Stream
from onnxbake.graphs.tokenizer.trie import Trie


def byte_ids(vocab: Mapping[str, int]) -> list[int] | None:
    """The id for each byte, or None if the vocabulary has no such tokens."""
    ids = [vocab.get(f"<0x{byte:02X}>") for byte in range(256)]
    if all(number is None for number in ids):
        return None
    # An ASCII character may have a token of its own instead.
    ids[:128] = [
        vocab.get(chr(n)) if number is None else number for n, number in enumerate(ids[:128])
    ]
    if None in ids:
        raise UnsupportedError("byte_fallback with some of the 256 byte tokens missing")
    return [number for number in ids if number is not None]


def spell_out(codes: Array, ids: list[int]) -> tuple[Array, Array]:
    """Turn the characters among `codes` into `TOKEN + id` for each byte. Also gives the sources."""
    data, source = utf8.to_bytes(codes)
    return where(data < utf8.ROW, TOKEN + table(ids)[data & 0xFF], data), source


def decode_bytes(stream: Stream) -> Stream:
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
