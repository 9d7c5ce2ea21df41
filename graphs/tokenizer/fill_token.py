"""Refuses texts that hold Code Llama's `<FILL_ME>`.

transformers splits a text at that token and rearranges the parts for infilling. It does so in
Python, which a bundle cannot run.
"""

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import full, pad
from onnxbake.graphs.text import utf8


def refuse_fill_token(rows: Array, name: str, token: str | None) -> Array:
    """Returns the padded UTF-8 rows, and fails the call if one of them holds the token."""
    if not token:
        return rows
    token_bytes = token.encode()
    width = rows.size(1)
    data = pad(rows.astype(INT64), 0, len(token_bytes), utf8.PADDING)
    starts_here = full([rows.size(0), width], True)
    for offset, byte in enumerate(token_bytes):
        starts_here = starts_here & (data[:, offset : width + offset] == byte)
    message = f"{name} must not hold {token}, as infilling is not supported: take it out"
    return require(rows, (~starts_here).all(), message)
