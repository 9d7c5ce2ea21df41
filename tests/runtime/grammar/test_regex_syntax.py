"""Python's private parser of regexes still gives what `regex_syntax.py` expects."""

import re

import pytest

from onnxbake.grammar.regex_syntax import Anchor, Choice, Class, Lookahead, Repeat, parse

CHANGED = "re._parser has changed in this Python: adapt runtime/python/grammar/regex_syntax.py"


def letter(character, flags=re.UNICODE, *, is_negated=False):
    return Class(((ord(character), ord(character) + 1),), (), is_negated, int(flags))


@pytest.mark.parametrize(
    ("pattern", "nodes"),
    [
        ("a[^b]", [letter("a"), letter("b", is_negated=True)]),
        (r"[^a-c\d\W]", [Class(((97, 100),), ("d", "W"), True, int(re.UNICODE))]),
        (r".\s", [Class((), (it,), False, int(re.UNICODE)) for it in ".s"]),
        ("ab|c", [Choice([[letter("a"), letter("b")], [letter("c")]])]),
        ("a*b{2,3}?", [Repeat([letter("a")], 0, None), Repeat([letter("b")], 2, 3)]),
        (r"^\A$\Z", [Anchor(is_start=it) for it in (True, True, False, False)]),
        ("(?s)(?i-s:a)(b)", [letter("a", re.U | re.I), letter("b", re.U | re.S)]),
        ("(?=a)(?!b)", [Lookahead([letter("a")], False), Lookahead([letter("b")], True)]),
    ],
)
def test_the_private_parser_gives_each_kind_of_node(pattern, nodes):
    assert repr(parse(pattern)) == repr(nodes), CHANGED
