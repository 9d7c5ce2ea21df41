"""Refuses texts that hold Code Llama's `<FILL_ME>`.

transformers splits a text at that token and rearranges the parts for infilling. It does so in
Python, which a bundle cannot run.
"""

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import pad
from onnxbake.graphs.text import utf8


def refuse_fill_token(rows: Array, name: str, token: str | None) -> Array:
    """Returns the padded UTF-8 rows, and fails the call if one of them holds the token."""
    if not token:
        return rows
    data = pad(rows.astype(INT64), 0, 1, utf8.ROW).reshape(-1)  # No match runs into the next row.
    message = f"{name} must not hold {token}, as infilling is not supported: take it out"
    return require(rows, (~utf8.occurrences(data, token.encode())).all(), message)
