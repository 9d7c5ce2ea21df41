"""Byte fallback: a character outside the vocabulary is spelled with tokens such as `<0xE2>`."""

from collections.abc import Mapping

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import table, where
from onnxbake.graphs.text import utf8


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
