"""Stop strings."""

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import arange, full, pad, scalar, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.text import utf8


def cut_at_stop(rows: Array, stops: Array) -> tuple[Array, Array]:
    """End each row before its first stop string. Returns the rows, and which of them had one.

    `rows` and `stops` are padded UTF-8. No stop string is empty.
    """
    width = rows.size(1)
    stops = stops.astype(INT64)
    padded = pad(rows.astype(INT64), 0, stops.size(1), utf8.PADDING)

    def compare_byte(offset: Array, matches: Array) -> list[Array]:
        wanted = stops[:, offset][:, None]  # [stops, 1]
        found = padded[:, None, offset : offset + width]  # [rows, 1, width]
        return [offset + 1, matches & ((found == wanted) | (wanted == utf8.PADDING))]

    everywhere = full([rows.size(0), stops.size(0), width], True)
    _, matches = while_loop(
        lambda offset, _: offset < stops.size(1), compare_byte, [scalar(0), everywhere]
    )
    first = pad(where(matches.any(1), arange(width), width), 0, 1, width).min(1)  # [rows]
    keep = (arange(width) < first[:, None]) & (rows.astype(INT64) != utf8.PADDING)
    return compact(rows, keep, utf8.PADDING), first < width
