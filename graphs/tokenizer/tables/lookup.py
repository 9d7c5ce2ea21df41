"""Compact look-up tables, held in tensors."""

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


def look_up(values: npt.ArrayLike, codes: Array, marks: int = 0) -> Array:
    """`values[code]`, from a table for all of Unicode. Equal pages of it are stored once."""
    pages = np.concatenate([values, [marks] * _PAGE], dtype=np.int64).reshape(-1, _PAGE)
    changes = np.append(True, (pages[1:] != pages[:-1]).any(1))  # Most repeat the one before.
    numbers: dict[bytes, int] = {}
    runs = [numbers.setdefault(page.tobytes(), len(numbers)) for page in pages[changes]]
    page_of = np.array(runs)[changes.cumsum() - 1]
    distinct = np.frombuffer(b"".join(numbers), np.int64)
    codes = minimum(codes, ROW)
    return table(distinct)[table(page_of * _PAGE)[codes // _PAGE] + (codes & (_PAGE - 1))]


def member(mask: npt.NDArray[np.bool_], codes: Array) -> Array:
    """Whether each code is in a set of characters. No mark is."""
    return look_up(mask, codes) == 1


def flags(values: npt.ArrayLike) -> Array:
    return constant(np.asarray(values, np.bool_))


@dataclass(frozen=True)
class SparseMatrix:
    """A sparse matrix as one vector, with each row shifted until its entries find free slots.

    Entry (row, column) is in slot `shifts[row] + column`, if `owners` names that row there.
    """

    shifts: Integers
    owners: Integers

    @classmethod
    def pack(cls, rows: Integers, columns: Integers, shape: tuple[int, int]) -> "SparseMatrix":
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
        """The entries, or -1 where there is none. `values` come from `by_slot`."""
        slots = table(self.shifts)[rows] + columns
        return where(table(self.owners)[slots] == rows, table(values)[slots], -1)


@lru_cache(maxsize=8)  # A bake traces its tokenizer twice.
def _find_shifts(entries: bytes, row_count: int) -> Integers:
    """Try random shifts for many rows at once, the fullest rows first, and keep those that fit."""
    rows, columns = np.frombuffer(entries, np.int64).reshape(2, -1)
    random = np.random.default_rng(0)
    shifts = np.zeros(row_count, np.int64)
    fullness = np.log2(np.bincount(rows, minlength=row_count)[rows]).astype(int)
    room = int(len(rows) * 1.15) + 1
    taken = np.zeros(0, np.bool_)
    for level in np.unique(fullness)[::-1]:
        waiting, rounds = np.flatnonzero(fullness == level), 0
        while len(waiting):
            rounds += 1
            room += room // 50 + 1 if rounds % 100 == 0 else 0
            taken = np.pad(taken, (0, room + columns.max() + 1 - len(taken)))
            names, row = np.unique(rows[waiting], return_inverse=True)
            trial = random.integers(room, size=len(names))
            slots = trial[row] + columns[waiting]
            # Of two rows that want one slot, the earlier keeps its claim.
            _, first_claim, claim = np.unique(slots, return_index=True, return_inverse=True)
            clash = taken[slots] | (row[first_claim[claim]] != row)
            fits = np.bincount(row, weights=clash) == 0
            shifts[names[fits]] = trial[fits]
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
        firsts, seconds = minimum(firsts, self._width - 1), minimum(seconds, self._height - 1)
        return self._matrix.get(self._values, (seconds + firsts * _MIXER) % self._height, firsts)
