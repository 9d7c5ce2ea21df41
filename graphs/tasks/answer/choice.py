"""Choosing each row's answer among the candidates of its windows."""

from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, call
from onnxbake.graphs.core.functions import arange, full, pad, scatter, table, where
from onnxbake.graphs.core.ragged import repeat
from onnxbake.graphs.tasks.answer.pairs import Pairs
from onnxbake.graphs.tasks.answer.reader import Candidates
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.tables.lookup import look_up

_HASHES = ((2_147_483_647, 1_583_458_089), (2_147_483_629, 784_588_716))
"""Primes below 2**31, so that products fit int64, each with a base."""

_DIGIT, _DIGITS = 512, 3
_CASED = 0x20000
"""No character from here on has a case."""


class Answers(NamedTuple):
    """All are [rows]."""

    starts: Array
    ends: Array
    scores: Array


def choose(pairs: Pairs, candidates: Candidates, no_answer: Array) -> Answers:
    """`no_answer` [rows] is the score to beat. With no candidate either, a row has no answer."""
    rows, starts, ends, scores = _merged(pairs, candidates)
    count, number = no_answer.size(), rows.size()
    best = scatter(no_answer, rows, scores, reduction="max")
    winners = where(scores == best[rows], arange(number), number)
    winner = scatter(full([count], number), rows, winners, reduction="min")
    return Answers(pad(starts, 0, 1, 0)[winner], pad(ends, 0, 1, 0)[winner], best)


def text_of(pairs: Pairs, answers: Answers) -> Array:
    """The answers as padded UTF-8."""
    row, place = repeat(answers.ends - answers.starts + 1)
    codes = pairs.codes[(pairs.first_codes() + answers.starts - 1)[row] + place]
    return utf8.encode(pad(where(place == 0, utf8.ROW, codes), 0, 1, utf8.ROW))


def _merged(pairs: Pairs, candidates: Candidates) -> Candidates:
    """Those of a row that differ only in place or case become their first, with the total score."""
    _, first, group = call("Unique", _fingerprints(pairs, candidates), sorted=0, outputs=3)
    first, group = first.declare(INT64, 1), group.declare(INT64, 1)
    totals = scatter(full([first.size()], 0.0), group, candidates.scores, reduction="add")
    return Candidates(*(column[first] for column in candidates))._replace(scores=totals)


def _fingerprints(pairs: Pairs, candidates: Candidates) -> Array:
    """A 62-bit hash of each candidate's row and lowercase text, from sums over all the text."""
    codes, first = _lowercase(pairs.codes) + 1, pairs.first_codes()[candidates.rows]
    starts, ends, size = first + candidates.starts, first + candidates.ends, codes.size()
    result = candidates.rows * 0
    for prime, base in _HASHES:
        terms = codes * _power(base, arange(size), prime) % prime
        sums = pad(terms.cumsum(), 1, 0, 0)
        in_place = (sums[ends] - sums[starts]) % prime
        moved_to_the_end = in_place * _power(base, size - starts, prime)
        result = result * prime + (moved_to_the_end + candidates.rows) % prime
    return result


def _power(base: int, exponents: Array, prime: int) -> Array:
    """`base ** exponents % prime`, from a table for each digit of the exponent."""
    result = exponents * 0 + 1
    for unit in (_DIGIT**place for place in range(_DIGITS)):
        powers = table([pow(base, digit * unit, prime) for digit in range(_DIGIT)])
        result = result * powers[exponents // unit % _DIGIT] % prime
    return result


def _lowercase(codes: Array) -> Array:
    """A character at a time. The two lowercase sigmas are one, and İ stays as it is."""
    shifts = np.zeros(utf8.ROW, np.int64)
    for code in range(_CASED):
        if len(lower := chr(code).lower().replace("ς", "σ")) == 1:
            shifts[code] = ord(lower) - code
    return codes + look_up(shifts, codes)
