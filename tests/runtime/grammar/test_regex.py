"""A compiled regex accepts exactly what `re.fullmatch` does."""

import random
import re

import pytest

from onnxbake import Grammar, InputError
from tests.support.inputs.grammars import random_regex, random_walks


def test_random_regexes_equal_re():
    rng = random.Random(0)
    for _ in range(150):
        pattern, draw = random_regex(rng)
        grammar, drawn = Grammar.from_regex(pattern), [draw() for _ in range(6)]
        assert all(map(grammar.matches, drawn)), pattern
        changed = [text[:-1] for text in drawn] + [f"{text}b" for text in drawn]
        for text in [*changed, *random_walks(grammar, rng, 6)]:
            assert grammar.matches(text) == bool(re.fullmatch(pattern, text)), (pattern, text)


@pytest.mark.parametrize(
    "pattern",
    [
        *("a|ab", "", "^a$|b", r"\Aa\Z", "a^b|c", "a$b|c", "(a|^)b", "a{0}b", "(a*)*b", "(|a)+"),
        *("(?i)straße", "(?s).", ".", r"(?a)\w+", r"\w+", r"[^\W\d]", "(?x) a b", r"(?a:\d)\d"),
        *("[\u007f-\u0800]", "[\ud7ff-\ue000]", "[\uffff-\U00010041]", r"[]a-]", "(?i)[^k]"),
    ],
    ids=ascii,
)
def test_corners_of_the_syntax_equal_re(pattern):
    texts = ["", "a", "b", "c", "ab", "aab", "\n", "é", "7", "7٣", "٣7", "STRAßE", "K", "]", "-"]
    texts += map(chr, [0x7E, 0x7F, 0x80, 0x7FF, 0x800, 0x801, 0xD7FF, 0xE000, 0xFFFF, 0x10041])
    texts += [chr(0x10042), chr(0x10FFFF)]
    grammar = Grammar.from_regex(pattern)
    assert list(filter(grammar.matches, texts)) == [it for it in texts if re.fullmatch(pattern, it)]
    assert not grammar.matches("\ud800")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(?=a)a", "a lookahead"),
        ("(?<!a)b", "a lookahead or a lookbehind"),
        (r"(a)\1", "a backreference"),
        (r"\ba", r"has \\b"),
        ("(?m)^a", r"anchor under \(\?m\)"),
        ("a*+", "possessive"),
        ("(a", "not valid in Python: missing"),
        (r"\p{L}", "not valid in Python: bad escape"),
        (r"[^\s\S]", "no text fits the regex"),
        (b"a", "must be a str, not bytes"),
        ("(" * 5000 + ")" * 5000, "nested too deeply"),
        ("(a|b)*a(a|b){30}", "over 32768 states"),
        ("(a{1000}){4000000}", "over 32768 states"),
        (r"\w{200}", r"write \\w as"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_enforced_is_refused_by_name(pattern, message):
    with pytest.raises(InputError, match=message):
        Grammar.from_regex(pattern)


def test_a_grammar_survives_its_file(tmp_path):
    Grammar.from_choices(["a", "ab", ""]).write(tmp_path / "g")
    grammar = Grammar.read(tmp_path / "g")
    assert [grammar.matches(text) for text in ("", "a", "ab", "b")] == [True, True, True, False]
    (tmp_path / "g").write_text('{"type": "null"}')
    with pytest.raises(InputError, match="no compiled grammar: make one with `onnxbake grammar`"):
        Grammar.read(tmp_path / "g")
