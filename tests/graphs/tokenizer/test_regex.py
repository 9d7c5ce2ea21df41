"""The regex compiler against Oniguruma, the engine of `tokenizers`."""

import random
import re

import pytest
import tokenizers

from onnxbake import tensors
from onnxbake.builders.tokenizers.unicode import TokenizersUnicode
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.text import utf8
from onnxbake.graphs.tokenizer.normalizers.replace import replace
from onnxbake.graphs.tokenizer.regex import syntax
from onnxbake.graphs.tokenizer.tape import Tape
from tests.support.running.traced import traced

PATTERNS = [
    r"\n^",
    *(" {2,}", "aa", "a|ab", "ab|a", r"a+?b?", r"a{2,3}b{,2}", r"a{1,2}?", r"a++a|b", r"a*b"),
    *(r"\s+(?!\S)|\s+", r"(?<=a)b+", r"(?<!a)b(?=\s)", r"^a|b$", r"\Aa|b\z", r"(?:ab){1,2}a?"),
    *(r"(?i:s|ab)", r"a(?i)s|b", r"[^\s\]a]+", r"[a[1-2]]{2}", r"\.|\x61.", r"(a|b1)(?:1|b)??a"),
]


def random_pattern(rng):
    def part():
        atom = rng.choice(["a", "b", " ", r"\s", r"\S", "."])
        look = rng.choice(["", "", "", "(?=a)", r"(?!\S)", "(?<=b)"])
        return atom + rng.choice(["", "", "?", "*", "+", "+?", "*?", "{1,3}", "*+"]) + look

    def option():
        parts = [part() for _ in range(rng.randint(0, 3))]
        parts.insert(rng.randint(0, len(parts)), rng.choice(["a", "b+", r"\s"]))
        return "".join(parts)

    return "|".join(option() for _ in range(rng.randint(1, 3)))


@pytest.mark.parametrize(
    "pattern", PATTERNS + [random_pattern(random.Random(n)) for n in range(40)]
)
def test_replacing_equals_oniguruma(pattern):
    def replace_in(rows):
        step = {"pattern": {"Regex": pattern}, "content": "<>"}
        tape = replace(Tape.of(utf8.decode(rows, "text")), step, TokenizersUnicode())
        return [utf8.encode(tape.codes)]

    rng = random.Random(0)
    texts = ["".join(rng.choices("aaabb  \n1.]Sſé", k=rng.randint(0, 14))) for _ in range(500)]
    (rows,) = traced(replace_in, ("UINT8", 2))(tensors.to_utf8("text", texts))
    reference = tokenizers.normalizers.Replace(tokenizers.Regex(pattern), "<>")
    assert tensors.from_utf8_rows(rows) == [reference.normalize_str(t) for t in texts]


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        (r"(a)\1", r"\1"),
        (r"\bword", r"\b"),
        ("(ab)+", "a group that repeats"),
        ("(ab){1,400}", "over 16 times"),
        ("a{3,1}", "reversed count"),
        ("(?i:a|Fi)", "the case of fi"),
        ("(?i)ß", "the case of ss"),
        ("a(?=bc)", "more than one character"),
        ("(?>a)", "(?>"),
        ("a*", "a match of no characters"),
        ("(a", "unclosed"),
        ("[a", "unclosed"),
        ("a)", "unmatched"),
    ],
)
def test_other_features_are_refused_by_name(pattern, named):
    with pytest.raises(UnsupportedError, match=re.escape(named)):
        syntax.parse(pattern)
