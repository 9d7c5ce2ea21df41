"""Chooses each row's answer among the candidate spans of all its windows.

As in the pipeline, candidates whose text is equal but for letter case count as one answer, and
their scores add up. They are compared by a hash of their text.
"""

from typing import NamedTuple

import numpy as np

from onnxbake.graphs.core.array import INT64, Array, call
from onnxbake.graphs.core.functions import arange, full, pad, scatter, table, where
from onnxbake.graphs.tasks.answer.pairs import Pairs
from onnxbake.graphs.tasks.answer.spans import AnswerSpans
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.segments import Segments
from onnxbake.graphs.tokenizer.tables.lookup import look_up

_HASHES = ((2_147_483_647, 1_583_458_089), (2_147_483_629, 784_588_716))
"""The modulus and base of two hashes. The moduli are primes below 2**31, so products fit int64."""

_RADIX, _EXPONENT_DIGITS = 512, 3
"""`_power` reads an exponent as three digits in base 512, which covers exponents below 2**27."""

_END_OF_CASED = 0x20000
"""Code points from this value up have no upper or lower case."""


class Answers(NamedTuple):
    """Each row's answer, as a range of code points in its context. All are [rows]."""

    starts: Array
    ends: Array
    scores: Array


def choose_answers(pairs: Pairs, candidates: AnswerSpans, no_answer: Array) -> Answers:
    """Return each row's best answer, or an empty span if none reaches `no_answer` [rows]."""
    rows, starts, ends, scores = _merge_duplicates(pairs, candidates)
    count = no_answer.size()
    candidate_count = rows.size()
    best = scatter(no_answer, rows, scores, reduction="max")
    # The first candidate with the best score wins. If none has it, the index is one past the end,
    # where the padding gives an empty span.
    winners = where(scores == best[rows], arange(candidate_count), candidate_count)
    winner = scatter(full([count], candidate_count), rows, winners, reduction="min")
    starts, ends = (pad(offsets, 0, 1, 0)[winner] for offsets in (starts, ends))
    # A tokenizer's word may end inside a character, such as after the asterisk of a keycap.
    base = pairs.context_code_starts()
    starts, ends = Segments(pairs.is_character_start).widen(base + starts, base + ends)
    return Answers(starts - base, ends - base, best)


def answer_text(pairs: Pairs, answers: Answers) -> Array:
    """Return the answers as padded UTF-8 rows."""
    starts = pairs.context_code_starts() + answers.starts
    return utf8.slices(pairs.codes, starts, answers.ends - answers.starts)


def _merge_duplicates(pairs: Pairs, candidates: AnswerSpans) -> AnswerSpans:
    """Merge a row's candidates that have the same lowercase text into the first, summing scores."""
    _, first, group = call("Unique", _fingerprints(pairs, candidates), sorted=0, outputs=3)
    first, group = first.declare(INT64, 1), group.declare(INT64, 1)
    totals = scatter(full([first.size()], 0.0), group, candidates.scores, reduction="add")
    return AnswerSpans(*(column[first] for column in candidates))._replace(scores=totals)


def _fingerprints(pairs: Pairs, candidates: AnswerSpans) -> Array:
    """Return a 62-bit hash of each candidate's row and lowercase text.

    It is a polynomial hash: character `i` of the contexts adds `code * base ** i`. So a span's hash
    is the difference of two prefix sums. Multiplying that by `base ** (size - start)` makes it
    independent of where the span starts.
    """
    codes = _lowercase(pairs.codes) + 1
    first = pairs.context_code_starts()[candidates.rows]
    starts, ends = first + candidates.starts, first + candidates.ends
    size = codes.size()
    result = candidates.rows * 0
    for prime, base in _HASHES:
        terms = codes * _power(base, arange(size), prime) % prime
        sums = pad(terms.cumsum(), 1, 0, 0)
        in_place = (sums[ends] - sums[starts]) % prime
        moved_to_the_end = in_place * _power(base, size - starts, prime)
        result = result * prime + (moved_to_the_end + candidates.rows) % prime
    return result


def _power(base: int, exponents: Array, prime: int) -> Array:
    """Return `base ** exponents % prime`, from a table for each digit of the exponent."""
    result = exponents * 0 + 1
    for unit in (_RADIX**place for place in range(_EXPONENT_DIGITS)):
        powers = table([pow(base, digit * unit, prime) for digit in range(_RADIX)])
        result = result * powers[exponents // unit % _RADIX] % prime
    return result


def _lowercase(codes: Array) -> Array:
    """Lowercase each code point alone. Both lowercase sigmas become one, and İ stays as it is."""
    shifts = np.zeros(utf8.ROW, np.int64)
    for code in range(_END_OF_CASED):
        if len(lower := chr(code).lower().replace("ς", "σ")) == 1:
            shifts[code] = ord(lower) - code
    return codes + look_up(shifts, codes)
