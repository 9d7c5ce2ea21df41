"""The characters and words that a span may not cut."""

import numpy as np
import pytest

from onnxbake.builders.tasks.segments import ReferenceSegments
from onnxbake.builders.tokenizers.unicode import TokenizersUnicode
from onnxbake.graphs.text.utf8 import ROW
from onnxbake.graphs.tokenizer.segments import character_starts, word_starts
from tests.support.inputs.spans import CLUSTERS, GLUED
from tests.support.inputs.texts import generated_texts
from tests.support.running.traced import traced

pytestmark = pytest.mark.oldest


@pytest.fixture(scope="module")
def starts():
    """Gives the positions at which a text's characters start, and those of its words."""
    unicode = TokenizersUnicode()
    run = traced(lambda x: [character_starts(x, unicode), word_starts(x, unicode)], ("INT64", 1))
    return lambda text: [
        np.flatnonzero(mask[1:]).tolist() for mask in run(np.array([ROW, *map(ord, text)]))
    ]


def cut(text, starts):
    return [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def test_a_character_of_several_code_points_is_whole(starts):
    text = "".join(CLUSTERS * 2)
    assert cut(text, starts(text)[0]) == CLUSTERS * 2


@pytest.mark.parametrize(
    "words",
    [
        "(|Saoirse|)|,| |Anna|'|s|\n|Jean|-|Luc|/|Zoe\u0308| |€|7|.|50",
        "明|天|スミス|さ|ん|は|東|京|へ|IBM|ก|รุ|ง",
        "\ufeff|Sio\u00adbhan|\r\n|R2D2|😀|1\ufe0f\u20e3|Anna",
        "Москва| |서울| |दिल्ली| |\u0645\u06cc\u200c\u0631\u0648\u0645",
    ],
)
def test_a_word_is_a_run_of_letters_and_digits(starts, words):
    text = words.replace("|", "")
    assert cut(text, starts(text)[1]) == words.split("|")


def test_the_graph_and_the_oracle_agree(starts):
    for text in [*GLUED, *generated_texts(300, seed=0, extra=CLUSTERS)]:
        oracles = ReferenceSegments(text), ReferenceSegments(text, words=True)
        expected = [sorted(set(map(it.start_of, range(len(text))))) for it in oracles]
        assert starts(text) == expected, ascii(text)
