"""Byte fallback: a character outside the vocabulary is spelled with tokens such as `<0xE2>`."""

from collections.abc import Mapping

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.core.functions import table, where
from onnxbake.graphs.text import utf8


def byte_token_ids(vocab: Mapping[str, int]) -> list[int] | None:
    """The id of the token for each of the 256 bytes, or None if the vocabulary has no byte tokens.

    An ASCII byte may have only its character as a token. Bytes that UTF-8 never uses need no token,
    and get a filler.
    """
    ids = {byte: vocab[name] for byte in range(256) if (name := f"<0x{byte:02X}>") in vocab}
    if not ids:
        return None
    ids = {byte: vocab[chr(byte)] for byte in range(128) if chr(byte) in vocab} | ids
    if not ids.keys() >= {*range(0xC0), *range(0xC2, 0xF5)}:
        raise UnsupportedError("byte_fallback with some of the byte tokens missing")
    return [ids.get(byte, ids[0]) for byte in range(256)]


def to_byte_tokens(codes: Array, unknown: Array, ids: list[int]) -> tuple[Array, Array]:
    """Expand each `unknown` character to its UTF-8 bytes, and leave one element for any other code.

    Returns the byte token of each element, and the position in `codes` that it came from. The token
    means nothing where that position is not `unknown`.
    """
    data, source = utf8.to_bytes(where(unknown, codes, 0))
    return table(ids)[data], source
