"""A compiled regex accepts what `re.fullmatch` does, but for what other dialects would not."""

import random
import re

import pytest
import regex

from onnxbake import Grammar, InputError
from onnxbake.grammar.regex import pattern_language, pattern_matches
from onnxbake.grammar.regex_classes import members
from onnxbake.grammar.regex_syntax import parse
from onnxbake.grammar.size import limited_work
from onnxbake.grammar.tensor import compile_language
from tests.support.inputs.grammars import random_regex, random_walks


def is_disputed(text):
    return not (text.isascii() and text.isprintable())


def compiled(language, *arguments, **options):
    with limited_work("regex", 0):
        return Grammar(compile_language(language(*arguments, **options)))


def test_random_regexes_equal_re():
    rng = random.Random(0)
    for _ in range(150):
        pattern, draw = random_regex(rng)
        grammar, drawn = Grammar.from_regex(pattern), [draw() for _ in range(6)]
        assert all(map(grammar.matches, drawn)), pattern
        changed = [text[:-1] for text in drawn] + [f"{text}b" for text in drawn]
        for text in [*changed, *random_walks(grammar, rng, 6)]:
            fits = bool(re.fullmatch(pattern, text))
            assert grammar.matches(text) == fits or (fits and is_disputed(text)), (pattern, text)


@pytest.mark.parametrize(
    "pattern",
    [
        *("a|ab", "", "^a$|b", r"\Aa\Z", "a^b|c", "a$b|c", "(a|^)b", "a{0}b", "(a*)*b", "(|a)+"),
        *("(?i)straße", "(?s).", ".", r"(?a)\w+", r"(?a)[^\W\d]", "(?x) a b", r"(?a)\D"),
        *("(?=a)..", "(?!a)(?!.*c).*", "^(?!a$)[ab]+$", "(?!^[ab]*$).+", "(?=.b)(?=a).*", "(?!)|a"),
        *("a{1,200}b", "[ab]{2,40000}", "(?i)É", "(?P<x>a)b", "(?m)\\Aa"),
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
    ("pattern", "fit", "others"),
    [
        (r"\d", "09", "٣３²a"),
        (r"\w", "aZ0_", "é٣-"),
        (r"\s", " \t\n\r\f", "\v\x1c\x85\xa0\ufeff"),
        (r"\D", "aé明", "0٣３"),
        (r"[^\d]", "aé明", "0٣３"),
        (r"\W", "- 😀", "aé٣²\u0301"),
        (r"\S", "aé😀", " \v\x1c\x85\xa0\u2028\ufeff"),
        (r"[^\W\d]", "aZ_", "0é٣-"),
        (r"[\s\Sa]", "a \n明", ""),
        (r"[\d\D]", "a0٣", ""),
        (r"[\w\W]", "aé-", ""),
        (r"[\s\S]", "\v\xa0", ""),
        (".", "a\r\u2028", "\n"),
        ("(?i)k", "kK", "\u212a"),
        ("(?i)[^k]", "a", "kK\u212a"),
        (r"\p{L}", "aé明", "1 😀"),
        (r"\pL", "aé明", "1 😀"),
        (r"[\p{Lu}\p{Nd}-]", "AÉ٣-", "aé"),
        (r"[^\P{Script=Greek}β]", "αΩ", "aβ"),
        (r"\p{Alpha}", "aZ", "é1"),
        (r"[^\p{Punct}]", "aé", "$,¿"),
        (r"[\w-.]", "a-.", ",/"),
        (r"[+-\d]", "+-1", ","),
        (r"(?<name>a)|(?P<other>b)|[(?<c>]", "ab(?<c>", "P:"),
        (r"\u{1F600}|\ud83d\ude01|\cJ\z", "😀😁\n", "u"),
        (r"\\p{1}|\udfff|\p{Lu}", ["\\p", "A"], "a"),
    ],
    ids=ascii,
)
def test_a_class_has_what_every_dialect_matches(pattern, fit, others):
    assert list(filter(Grammar.from_regex(pattern).matches, [*fit, *others])) == list(fit)


@pytest.mark.parametrize("pattern", [r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"(?i)[^a-z]"])
def test_the_two_readings_of_a_class_enclose_those_of_other_engines(pattern):
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x20000)]))
    (node,) = parse(pattern)
    with limited_work("regex", 0):
        narrow, widest = (
            {chr(code) for a, b in members(node, widest=it) for code in range(a, min(b, 0x20000))}
            & set(every)
            for it in (False, True)
        )
    for found in (re.compile(pattern), re.compile(pattern, re.ASCII), regex.compile(pattern)):
        assert narrow <= set(found.findall(every)) <= widest


def test_random_patterns_are_found_where_re_finds_them():
    rng = random.Random(1)
    for _ in range(60):
        pattern, draw = random_regex(rng, 2)
        pattern = rng.choice(["", "^", "^(?!a)", "^(?=.b)"]) + pattern + rng.choice(["", "$"])
        for text in (rng.choice(["", "a"]) + draw() + rng.choice(["", "b", "\n"]) for _ in "1234"):
            with limited_work("regex", 0):
                narrow, widest = (pattern_matches(pattern, text, widest=it) for it in (False, True))
            assert narrow <= bool(re.search(pattern, text)) <= widest, (pattern, text)
            assert narrow == widest or is_disputed(text), (pattern, text)


def test_the_dot_of_a_pattern_leaves_out_the_line_ends_of_every_dialect():
    grammar = compiled(pattern_language, "^.$")
    assert list(filter(grammar.matches, "a\té\n\r\x85\u2028\u2029")) == ["a", "\t", "é"]


def test_leading_lookaheads_are_conditions_on_the_whole_text():
    grammar = compiled(pattern_language, r"(?=.*\d)(?=.*[a-z])(?!.*\.\.).{4,}")
    assert list(filter(grammar.matches, ["a.1.", "a1..", "abcd", "1234", "a1"])) == ["a.1."]


def test_a_pattern_that_makes_re_backtrack_is_matched_at_once():
    with limited_work("regex", 0):
        assert not pattern_matches("^([A-Za-z]+ ?)+$", "word " * 200 + ".")
    assert compiled(pattern_language, "^([A-Za-z]+ ?)+$").matches("word " * 200)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("a(?=a)a", "a lookahead that is not right after a leading"),
        ("(?<!a)b", "a lookbehind"),
        (r"(a)\1", "a backreference"),
        (r"\ba", r"has \\b"),
        ("(?m)^a", r"anchor under \(\?m\)"),
        ("a*+", "possessive"),
        ("(a", "not valid in Python: missing"),
        (r"\p{Lx}", r"unknown property \\p{Lx}: use a name such as"),
        (r"[^\s\S]", "no text fits the regex"),
        (b"a", "must be a str, not bytes"),
        ("(" * 5000 + ")" * 5000, "nested too deeply"),
        ("(a|b)*a(a|b){30}", "over 32768 states"),
        ("(a{1000}){4000000}", "over 32768 states"),
        (r"\p{L}{200}", "over 32768 states"),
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
