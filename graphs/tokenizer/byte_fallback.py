"""Byte fallback: a character outside the vocabulary is spelled with tokens such as `<0xE2>`."""

import string
from collections.abc import Mapping

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import following, nonzero, previous, scatter, table, where
from onnxbake.graphs.core.ragged import covered, histogram
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import REPLACEMENT
from onnxbake.graphs.tokenizer.stream import SPLIT, Stream
from onnxbake.graphs.tokenizer.tables.trie import Trie


def byte_ids(vocab: Mapping[str, int]) -> list[int] | None:
    """The id for each byte of UTF-8, or None if the vocabulary has no such tokens."""
    ids = {byte: vocab[name] for byte in range(256) if (name := f"<0x{byte:02X}>") in vocab}
    if not ids:
        return None
    ids = {byte: vocab[chr(byte)] for byte in range(128) if chr(byte) in vocab} | ids
    if not ids.keys() >= {*range(0xC0), *range(0xC2, 0xF5)}:
        raise UnsupportedError("byte_fallback with some of the byte tokens missing")
    return [ids.get(byte, ids[0]) for byte in range(256)]


def spell_out(codes: Array, unknown: Array, ids: list[int]) -> tuple[Array, Array]:
    """Give each `unknown` character one place for each byte, and every other code one place.

    Returns the byte token for each place, and the position that it came from.
    """
    data, source = utf8.to_bytes(where(unknown, codes, 0))
    return table(ids)[data], source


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
