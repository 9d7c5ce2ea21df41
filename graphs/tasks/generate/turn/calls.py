"""Finds the calls in the model's markup, and writes each in the one form that callers get."""

from onnxbake.graphs.core.array import INT64, UINT8, Array
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    nonzero,
    previous,
    scatter,
    table,
    where,
)
from onnxbake.graphs.core.ragged import histogram, last_true, repeat
from onnxbake.graphs.tasks.generate.turn.markup import CallMarkup
from onnxbake.graphs.text import utf8

BEFORE_NAME, BEFORE_ARGUMENTS, CLOSING = b'{"name": "', b'", "arguments": ', b"}"
"""The text around a call's name and its arguments, in that form."""


def rewritten_calls(markup: CallMarkup, rows: Array, first_names: Array) -> Array:
    """Return the calls in `rows` [rows, width] as padded UTF-8 [rows, calls, width].

    A row has either all its calls with their markup or none, and is otherwise 0. Its first name
    starts at the column `first_names` [rows]. The grammar has held the calls to the markup, so only
    the arguments are searched for, and the names lie at known distances from them.
    """
    count, width, data = rows.size(0), rows.size(1), rows.reshape(-1)
    opening = markup.markers[0] + markup.before_name
    in_arguments = _open_braces(data) > opening.count(b"{") - opening.count(b"}")
    was_in_arguments = previous(in_arguments, False)
    starts = nonzero(in_arguments & ~was_in_arguments)  # [calls]
    ends = nonzero(~in_arguments & was_in_arguments) + 1
    counts = histogram(starts // width, count)
    row, number = repeat(counts)
    later_names = previous(ends, 0) + len(markup.separator or b"")
    name_starts = where(number == 0, row * width + first_names[row], later_names)

    # Each call is gathered in five pieces, from `data` and from the fixed texts after it.
    fixed = BEFORE_NAME + BEFORE_ARGUMENTS + CLOSING

    def fixed_piece(text: bytes) -> tuple[Array, Array]:
        start = data.size() + fixed.index(text)
        return full([starts.size()], start), full([starts.size()], len(text))

    pieces = [
        fixed_piece(BEFORE_NAME),
        (name_starts, starts - len(markup.before_arguments) - name_starts),
        fixed_piece(BEFORE_ARGUMENTS),
        (starts, ends - starts),
        fixed_piece(CLOSING),
    ]
    origins, lengths = (
        concat([x[:, None] for x in column], axis=1) for column in zip(*pieces, strict=True)
    )  # [calls, pieces]
    piece, offset = repeat(lengths.reshape(-1))
    values = concat([data, table([*fixed])])[origins.reshape(-1)[piece] + offset]

    call, sizes, most = piece // len(pieces), lengths.sum(1), counts.max()
    columns = arange(values.size()) - sizes.cumsum(exclusive=True)[call]
    places = (row * most + number)[call] * sizes.max() + columns
    written = scatter(full([count * most * sizes.max()], utf8.PADDING), places, values)
    return written.reshape(count, most, sizes.max()).astype(UINT8)


def _open_braces(data: Array) -> Array:
    """Return how many objects are open after each byte. The markup has no stray quote or brace."""
    backslashes = arange(data.size()) - last_true(data != ord("\\"))  # The run that ends here.
    is_quote = (data == ord('"')) & (previous(backslashes, 0) % 2 == 0)
    is_outside_strings = is_quote.cumsum() % 2 == 0
    opens, closes = (((data == brace) & is_outside_strings).astype(INT64) for brace in b"{}")
    return (opens - closes).cumsum()
