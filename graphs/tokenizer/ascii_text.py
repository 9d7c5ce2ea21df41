"""The shortcut for simple text: one look-up in place of all the steps before the pre-tokenizer.

A batch is simple if it has no padding, and only ASCII characters that start no added token and that
the normalizer turns into one character each. A lone query mostly is.
"""

from collections.abc import Callable, Sequence

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.functions import pad, table
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.description import Step, Unicode
from onnxbake.graphs.tokenizer.tape import Tape

_BY_CHARACTER = {
    *("BertNormalizer", "Lowercase", "Nmt", "StripAccents"),
    *("NFC", "NFD", "NFKC", "NFKD"),
}
_CHARACTERS = ["\t", "\n", *map(chr, range(0x20, 0x7F))]
"""A carriage return is not among them, as `Precompiled` reads it together with a line feed."""

_NOT_SIMPLE = -1
_MARKER = 256


def is_by_character(normalizer: Step) -> bool:
    """Whether a step changes each character of simple text without regard to its neighbours."""
    if normalizer["type"] == "Precompiled":
        return bool(normalizer["precompiled_charsmap"])
    return normalizer["type"] in _BY_CHARACTER


def simple_characters(
    normalizers: Sequence[Step], raw: Sequence[Step], normalized: Sequence[Step], unicode: Unicode
) -> dict[str, str]:
    """What the `normalizers` make of each simple character.

    `raw` and `normalized` are the added tokens that are looked for before and after them.
    """
    first_raw, first_normalized = (
        {it["content"][:1] for it in tokens} for tokens in (raw, normalized)
    )
    results = {character: character for character in _CHARACTERS if character not in first_raw}
    for step in normalizers:
        changed = {given: unicode.normalize(step, text) for given, text in results.items()}
        results = {given: text for given, text in changed.items() if text in _CHARACTERS}
    return {given: text for given, text in results.items() if text not in first_normalized}


def unless_simple(
    rows: Array, characters: dict[str, str], with_origins: bool, in_full: Callable[[], Tape]
) -> Tape:
    """The tape of the padded UTF-8 `rows`: looked up in `characters`, or else `in_full()`."""
    results = [_NOT_SIMPLE] * _MARKER + [ROW]
    for given, result in characters.items():
        results[ord(given)] = ord(result)
    data = pad(pad(rows.astype(INT64), 1, 0, _MARKER).reshape(-1), 0, 1, _MARKER)
    codes = table(results)[data]
    return Tape.of(codes, with_origins).change_if(codes.min() == _NOT_SIMPLE, in_full)
