"""`ByteFallback`: turns each run of byte tokens, such as `<0xC3>` `<0xA9>`, into its text."""

import string

from onnxbake.graphs.core.functions import following, nonzero, previous, scatter, where
from onnxbake.graphs.core.ragged import covered, histogram
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.byte_level import REPLACEMENT
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tables.trie import Trie
from onnxbake.graphs.tokenizer.tape import SPLIT, Tape

BYTE_OF_TOKEN = {
    f"<0x{high}{low}>": int(high + low, 16) for high in string.hexdigits for low in string.hexdigits
}


def decode(tape: Tape, _step: Step, _unicode: Unicode) -> Tape:
    """If a run is not valid UTF-8, each of its bytes becomes U+FFFD, as in the library."""
    words = tape.words
    values = Trie(BYTE_OF_TOKEN).exact_values(tape.codes, words)
    found = nonzero(values >= 0)
    starts, ends, values = words.starts[found], words.ends[found], values[found]

    def decoded() -> Tape:
        is_run_start = starts != previous(ends, -2) + 1
        run = is_run_start.cumsum()
        data = Tape(values, starts).insert(is_run_start, SPLIT)  # A marker keeps runs apart.
        first, codes = utf8.from_bytes(data.codes)
        # Each character, and the position of the token that holds its first byte.
        character_positions = data.known_origins[first][codes != SPLIT]
        codes = codes[codes != SPLIT]
        run_at = scatter(tape.codes, starts, run)
        in_invalid_run = (
            histogram(run_at[character_positions[codes == utf8.INVALID]], run[-1] + 1)[run] > 0
        )

        # Each token shrinks to its first position, which holds a character or nothing.
        text = scatter(scatter(tape.codes, starts, utf8.INVALID), character_positions, codes)
        text = scatter(text, starts[in_invalid_run], REPLACEMENT)
        # A valid run becomes one token, so the `SPLIT` markers inside it are dropped too.
        joins_next = ~in_invalid_run & ~following(is_run_start, True)
        dropped = covered(starts + 1, where(joins_next, ends + 1, ends), tape.length)
        return tape.with_codes(text).keep(~dropped & (text != utf8.INVALID))

    return tape.change_if(found.size() > 0, decoded)
