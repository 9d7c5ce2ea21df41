"""Parses rows of JSON objects in the graph, at all positions at once.

Parsed JSON is still a vector of code points with `ROW` markers, but it has only one spelling. The
white space between values is gone, each escape has become its character, and every character
outside the text of a string has `SYNTAX` added. So no text in a string can pass for a bracket, a
comma or a quote. `json_writing.py` spells such a vector out again.
"""

import itertools

import numpy as np

from onnxbake.graphs.core.array import INT64, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.functions import (
    arange,
    clip,
    following,
    isin,
    minimum,
    nonzero,
    pad,
    previous,
    table,
    where,
)
from onnxbake.graphs.core.ragged import Spans, covered, histogram, last_true, next_true
from onnxbake.graphs.text.utf8 import ROW, occurrences
from onnxbake.graphs.tokenizer.tables.lookup import look_up
from onnxbake.graphs.tokenizer.tape import code_points

SYNTAX = 2 * ROW
MAX_DEPTH = 48
"""How deeply objects and arrays may be nested."""

ESCAPES = {'"': '"', "\\": "\\", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
"""The letters that `json.dumps` writes after a backslash, and the characters that they mean."""

_UNIT = len(r"\u00e9")
"""The length of an escape that gives a code unit of UTF-16."""

_NUMBERS = itertools.product(
    ["0", "-0"], ["", ".0"], ["", *map("".join, itertools.product("eE", ["0", "+0", "-0"]))]
)
_LITERALS = ["true", "false", "null", *map("".join, _NUMBERS)]
"""Every value but strings, arrays and objects, with one 0 for each run of digits."""


def read_json(codes: Array, name: str) -> Array:
    """Parse code points with `ROW` markers. Unless each row is an object, the error has `name`."""
    backslashes = arange(codes.size()) - last_true(codes != ord("\\"))  # The run that ends here.
    starts_escape = backslashes % 2 == 1
    is_quote = (codes == ord('"')) & ~previous(starts_escape, False)
    in_string = (is_quote.cumsum() % 2 == 1) & ~is_quote
    has_breaks = (in_string & ((codes < ord(" ")) | (codes == ROW))).any()
    characters, is_spent, has_valid_escapes = _unescaped(codes, starts_escape & in_string)

    is_space = ~in_string & is_among(codes, " \t\n\r")
    in_literal = ~(in_string | is_space | is_among(codes, '{}[],:"') | (codes == ROW))
    # A token is the first character of a string or a literal, or any other that is no space.
    is_inner = in_string | (is_quote & (is_quote.cumsum() % 2 == 0))
    is_inner = is_inner | (in_literal & previous(in_literal, False))
    tokens = codes[~(is_inner | is_space)]

    is_valid = has_valid_escapes & ~has_breaks & _are_literals(codes, in_literal)
    parsed = where(in_string | (codes == ROW), characters, codes + SYNTAX)[~(is_spent | is_space)]
    message = f"{name} must be a JSON object, nested at most {MAX_DEPTH} deep"
    return require(parsed, is_valid & _are_objects(tokens), message)


def syntax(text: str) -> list[int]:
    """Return the codes that these characters have in parsed JSON, outside a string."""
    return [SYNTAX + code for code in code_points(text)]


def is_syntax(parsed: Array, characters: str) -> Array:
    return isin(parsed, table(syntax(characters)))


def is_among(codes: Array, characters: str) -> Array:
    return isin(codes, table(code_points(characters)))


def depths(parsed: Array) -> Array:
    """Return how many objects and arrays are open after each position."""
    return is_syntax(parsed, "{[").cumsum() - is_syntax(parsed, "}]").cumsum()


def members(parsed: Array, key: str) -> tuple[Spans, Array]:
    """Find `key` in the outermost objects. Return the spans of its values, and where it starts."""
    spelled = [*syntax('"'), *code_points(key), *syntax('":')]
    depth = depths(parsed)
    starts = nonzero(occurrences(parsed, spelled) & (depth == 1))
    ends_member = (is_syntax(parsed, ",") & (depth == 1)) | (depth == 0)
    return Spans(starts + len(spelled), next_true(ends_member)[starts]), starts


def value_of(parsed: Array, key: str, opener: str, message: str) -> Array:
    """Return the value of `key` in each row. It must be there once, and start with `opener`."""
    values, _ = members(parsed, key)
    is_row = parsed == ROW
    per_row = histogram(is_row.cumsum()[values.starts] - 1, is_row.sum() - 1)
    fits = (per_row == 1).all() & is_syntax(parsed[values.starts], opener).all()
    return require(parsed, fits, message)[covered(*values, parsed.size()) | is_row]


def without_member(parsed: Array, key: str) -> Array:
    """Remove `key` and its value from each row that has it."""
    values, starts = members(parsed, key)
    kept = parsed[~covered(starts, values.ends, parsed.size())]
    # That leaves a comma too many: before another, before the end, or after the start.
    is_spare = following(is_syntax(kept, ",}"), False) | previous(is_syntax(kept, "{"), False)
    return kept[~(is_syntax(kept, ",") & is_spare)]


def _unescaped(codes: Array, starts_escape: Array) -> tuple[Array, Array, Array]:
    """Put the character of each escape in the place of its backslash.

    Also returns a mask of the escapes' other positions, and whether all of them are valid.
    """
    letters = following(codes, ROW)
    meanings = {letter: ord(meaning) for letter, meaning in (ESCAPES | {"/": "/"}).items()}
    is_unit = starts_escape & (letters == ord("u"))
    hex_digits = {digit: int(digit, 16) for digit in "0123456789abcdefABCDEF"}
    digits = pad(_translated(codes, hex_digits), 0, _UNIT, _INVALID)
    units = digits[2:-4] * 4096 + digits[3:-3] * 256 + digits[4:-2] * 16 + digits[5:-1]

    # A character beyond 16 bits is two units, a high surrogate and then a low one.
    is_high, is_low = (is_unit & (units // 1024 == start // 1024) for start in (0xD800, 0xDC00))
    are_paired = ~(pad(is_high, _UNIT, 0, False) ^ pad(is_low, 0, _UNIT, False)).any()
    pairs = 0x10000 + units % 1024 * 1024 + pad(units, 0, _UNIT, 0)[_UNIT:] % 1024
    meant = where(is_unit, where(is_high, pairs, units), _translated(letters, meanings))
    characters = where(starts_escape, meant, codes)

    in_unit = is_unit.cumsum() > pad(is_unit.cumsum(), _UNIT, 0, 0)[:-_UNIT]
    is_spent = previous(starts_escape, False) | (in_unit & ~is_unit) | is_low
    return characters, is_spent, are_paired & (characters >= 0).all()


_INVALID = -0x10000
"""So low that a unit is negative if it has this for any of its four digits."""


def _translated(codes: Array, values: dict[str, int]) -> Array:
    """Return the value of each character, or `_INVALID` for one that has none."""
    return look_up([values.get(chr(code), _INVALID) for code in range(128)], codes, _INVALID)


def _are_literals(codes: Array, in_literal: Array) -> Array:
    """Return whether each run of `in_literal` is a number, `true`, `false` or `null`."""
    is_digit = in_literal & (codes >= ord("0")) & (codes <= ord("9"))
    is_first = in_literal & ~previous(in_literal, False)
    starts_integer = is_first | previous(is_first & (codes == ord("-")), False)
    has_leading_zero = (starts_integer & (codes == ord("0")) & following(is_digit, False)).any()

    # With one 0 for each run of digits, a literal is short enough to be read as one number.
    is_kept = in_literal & ~(is_digit & previous(is_digit, False))
    shapes, is_first = where(is_digit, ord("0"), minimum(codes, 127))[is_kept], is_first[is_kept]
    longest = max(map(len, _LITERALS))
    offsets = minimum(arange(shapes.size()) - last_true(is_first), longest)
    totals = pad((shapes * table(128 ** np.arange(longest + 1))[offsets]).cumsum(), 1, 0, 0)
    bounds = pad(nonzero(is_first), 0, 1, shapes.size())
    known = [sum(ord(it) * 128**at for at, it in enumerate(literal)) for literal in _LITERALS]
    are_known = isin(totals[bounds[1:]] - totals[bounds[:-1]], table(known)).all()
    return are_known & (offsets < longest).all() & ~has_leading_zero


def _are_objects(tokens: Array) -> Array:
    """Return whether the tokens of each row are in an order that makes one object."""
    is_row, opens, closes = tokens == ROW, is_among(tokens, "{["), is_among(tokens, "}]")
    is_comma, is_colon, is_string = (tokens == ord(it) for it in ',:"')
    opens_object, closes_object = tokens == ord("{"), tokens == ord("}")
    depth = opens.cumsum() - closes.cumsum()
    level = clip(depth, 0, MAX_DEPTH)
    # The open brackets are the bits of one number, in which an object has a 1 and an array a 0.
    bit = table(2 ** np.arange(MAX_DEPTH + 1))[level]
    brackets = (bit * (opens_object.astype(INT64) - 2 * closes_object.astype(INT64))).cumsum()
    in_object = brackets // bit % 2 == 1
    is_misplaced = (depth != level) | (is_row & (depth != 0)) | (is_comma & (depth == 0))
    is_misplaced = is_misplaced | (closes & (closes_object ^ previous(in_object, False)))

    wants_key = opens_object | (is_comma & in_object)
    is_key = is_string & previous(wants_key, False)
    starts_value = ~(is_row | closes | is_comma | is_colon | is_key)
    allowed_pairs = [
        (is_row, opens_object),
        (opens, closes),
        (wants_key, is_key),
        (is_key, is_colon),
        ((opens | is_comma | is_colon) & ~wants_key, starts_value),
        (closes | (starts_value & ~opens), is_comma | closes | is_row),
    ]
    fits, *others = (first[:-1] & second[1:] for first, second in allowed_pairs)
    for other in others:
        fits = fits | other
    return fits.all() & ~is_misplaced.any()
