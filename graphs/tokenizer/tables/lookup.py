"""Tables with an entry for every code point, which are small in the file and quick to read."""

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.functions import minimum, table

Integers = npt.NDArray[np.int64]

_PAGE = 128
_MOST_UNPAGED_BYTES = 2**17


def look_up(values: npt.ArrayLike, codes: Array, default: int = 0) -> Array:
    """`values[codes]`, where `values` has an entry for every code point. Markers get `default`."""
    return _look_up(np.asarray(values, np.int64), codes, default)


def member(mask: npt.NDArray[np.bool_], codes: Array) -> Array:
    """Whether each code is in a set of characters. A marker is in no set."""
    return _look_up(mask, codes, False)


def flags(values: npt.ArrayLike) -> Array:
    """A boolean constant, which is to booleans what `table` is to integers."""
    return constant(np.asarray(values, np.bool_))


def _look_up(values: npt.NDArray[np.int64 | np.bool_], codes: Array, default: int) -> Array:
    """The table ends with the first of the entries that are all `default`.

    If it is still large, it is cut into pages of 128 code points, and equal pages are stored once.
    The graph then looks up how far a code's page has moved.
    """
    stored = flags if values.dtype == np.bool_ else table
    last = int(np.flatnonzero(values != default).max(initial=-1)) + 1
    values = np.append(values[:last], [default] * (_PAGE - last % _PAGE))
    codes = minimum(codes, last)
    if values.nbytes <= _MOST_UNPAGED_BYTES:
        return stored(values)[codes]
    numbers: dict[bytes, int] = {}
    pages = values.reshape(-1, _PAGE)
    moved_to = np.array([numbers.setdefault(page.tobytes(), len(numbers)) for page in pages])
    moves = table((moved_to - np.arange(len(pages))) * _PAGE)
    return stored(np.frombuffer(b"".join(numbers), values.dtype))[codes + moves[codes // _PAGE]]
