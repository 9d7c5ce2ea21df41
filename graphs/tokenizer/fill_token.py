"""Code Llama's `<FILL_ME>`. transformers cuts a text there and rearranges it, in Python."""

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import full, pad
from onnxbake.graphs.text import utf8


def refuse_fill_token(rows: Array, name: str, token: str | None) -> Array:
    """Returns the padded UTF-8 rows, if none of them holds the token."""
    if not token:
        return rows
    wanted, width = token.encode(), rows.size(1)
    data = pad(rows.astype(INT64), 0, len(wanted), utf8.PADDING)
    starts_here = full([rows.size(0), width], True)
    for place, byte in enumerate(wanted):
        starts_here = starts_here & (data[:, place : width + place] == byte)
    message = f"{name} must not hold {token}, as infilling is not supported: take it out"
    return require(rows, (~starts_here).all(), message)
