"""Look-up tables that are small in the file and take a few `Gather` nodes to read.

`look_up` maps code points to numbers, and `PairTable` maps pairs of numbers to numbers. The latter,
like the trie, is stored as a `SparseMatrix`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.functions import minimum, table, where
from onnxbake.graphs.text.utf8 import ROW

Integers = npt.NDArray[np.int64]

_PAGE = 128
_MIXER = 1_000_003


def look_up(values: npt.ArrayLike, codes: Array, default: int = 0) -> Array:
    """`values[codes]`, where `values` has an entry for every code point. Markers get `default`.

    The table is cut into pages of 128 code points, and equal pages are stored once. The graph looks
    up a code's page, and then its entry in that page.
    """
    pages = np.concatenate([values, [default] * _PAGE], dtype=np.int64).reshape(-1, _PAGE)
    is_new_page = np.append(True, (pages[1:] != pages[:-1]).any(1))  # Most repeat the one before.
    page_numbers: dict[bytes, int] = {}
    new_page_numbers = [
        page_numbers.setdefault(page.tobytes(), len(page_numbers)) for page in pages[is_new_page]
    ]
    page_of = np.array(new_page_numbers)[is_new_page.cumsum() - 1]
    distinct = np.frombuffer(b"".join(page_numbers), np.int64)
    codes = minimum(codes, ROW)
    return table(distinct)[table(page_of * _PAGE)[codes // _PAGE] + (codes & (_PAGE - 1))]


def member(mask: npt.NDArray[np.bool_], codes: Array) -> Array:
    """Whether each code is in a set of characters. A marker is in no set."""
    return look_up(mask, codes) == 1


def flags(values: npt.ArrayLike) -> Array:
    """A boolean constant, which is to booleans what `table` is to integers."""
    return constant(np.asarray(values, np.bool_))


@dataclass(frozen=True)
class SparseMatrix:
    """A sparse matrix packed into one vector by row displacement.

    Each row is shifted until its entries fall on slots that no other row uses. Entry (row, column)
    is then in slot `shifts[row] + column`. `owners` holds the row that each slot belongs to, so an
    entry exists only if its slot's owner is its row.
    """

    shifts: Integers
    owners: Integers

    @classmethod
    def pack(cls, rows: Integers, columns: Integers, shape: tuple[int, int]) -> "SparseMatrix":
        """Find a layout for the entries at these rows and columns."""
        shifts = _find_shifts(np.array([rows, columns], np.int64).tobytes(), shape[0])
        owners = np.full(shifts.max() + shape[1], -1)
        owners[shifts[rows] + columns] = rows
        return cls(shifts, owners)

    def by_slot(self, rows: Integers, columns: Integers, values: Integers) -> Integers:
        """The values of the entries, laid out by slot."""
        laid_out = np.full(len(self.owners), -1)
        laid_out[self.shifts[rows] + columns] = values
        return laid_out

    def get(self, values: Integers, rows: Array, columns: Array) -> Array:
        """The values at these rows and columns, or -1. `values` must come from `by_slot`."""
        slots = table(self.shifts)[rows] + columns
        return where(table(self.owners)[slots] == rows, table(values)[slots], -1)


@lru_cache(maxsize=8)  # A bake traces its tokenizer twice.
def _find_shifts(entries: bytes, row_count: int) -> Integers:
    """A shift for each row, such that no two entries share a slot.

    Rows are placed in groups, the fullest first. In each round, all rows that wait try a random
    shift, and those that fit keep it. `entries` holds the rows and then the columns, as bytes so
    that the cache can hash them.
    """
    rows, columns = np.frombuffer(entries, np.int64).reshape(2, -1)
    random = np.random.default_rng(0)
    shifts = np.zeros(row_count, np.int64)
    fullness = np.log2(np.bincount(rows, minlength=row_count)[rows]).astype(int)
    shift_range = int(len(rows) * 1.15) + 1
    taken = np.zeros(0, np.bool_)
    for level in np.unique(fullness)[::-1]:
        waiting = np.flatnonzero(fullness == level)
        rounds = 0
        while len(waiting):
            rounds += 1
            if rounds % 100 == 0:  # The vector is too crowded, so let it grow by 2%.
                shift_range += shift_range // 50 + 1
            taken = np.pad(taken, (0, shift_range + columns.max() + 1 - len(taken)))
            waiting_rows, row = np.unique(rows[waiting], return_inverse=True)
            trial = random.integers(shift_range, size=len(waiting_rows))
            slots = trial[row] + columns[waiting]
            # Of two rows that want one slot, the earlier keeps its claim.
            _, first_claim, claim = np.unique(slots, return_index=True, return_inverse=True)
            clash = taken[slots] | (row[first_claim[claim]] != row)
            fits = np.bincount(row, weights=clash) == 0
            shifts[waiting_rows[fits]] = trial[fits]
            taken[slots[fits[row]]] = True
            waiting = waiting[~fits[row]]
    return shifts


class PairTable:
    """Maps pairs of numbers to numbers, all of them 0 or more."""

    def __init__(self, entries: Mapping[tuple[int, int], int]) -> None:
        firsts, seconds = np.array(list(entries), np.int64).reshape(-1, 2).T
        self._width = int(firsts.max(initial=0)) + 2
        self._height = int(seconds.max(initial=0)) + 2
        # Mixing the first number into the row gives all rows about as many entries.
        rows = (seconds + firsts * _MIXER) % self._height
        self._matrix = SparseMatrix.pack(rows, firsts, (self._height, self._width))
        self._values = self._matrix.by_slot(rows, firsts, np.array(list(entries.values())))

    def get(self, firsts: Array, seconds: Array) -> Array:
        """The values, or -1 where there is none."""
        # Larger numbers are lowered to one past the largest key, which has no entries.
        firsts = minimum(firsts, self._width - 1)
        seconds = minimum(seconds, self._height - 1)
        rows = (seconds + firsts * _MIXER) % self._height
        return self._matrix.get(self._values, rows, firsts)
