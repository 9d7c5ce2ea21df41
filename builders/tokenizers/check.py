"""Compares a compiled tokenizer with transformers' own, as every bake does."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onnxbake import tensors
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.graphs.core.array import INT64, UINT8
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Tokenizer
from onnxbake.opening.session import load

TEXTS = (
    *("", " ", "\n", "Hello, world!", "  two  spaces ", "tab\tand\r\nline\n\nbreaks\n"),
    "I don't think they'll mind . Do not ask ; it's fine, ISN'T IT?",
    "The 2nd train leaves at 09:45 and costs $1,000,000.50 (or 12345678 points).",
    "def f(x):\n    return {x: [1, 2]}  # snake_case camelCase <3 <b>",
    "https://example.org/a?b=c&d=e first.last@example.org",
    "Crème brûlée, cre\u0300me, Straße, İstanbul, ΟΔΟΣ, Tiếng Việt, a\u0307\u0323",
    "ﬁne ｗｉｄｅ ½ ² ™ … — “quoted” 10\u00a0km\u3000soft\u00adhyphen zero\u200bwidth \ufeff",
    "明天会下雨吗？ コーヒーを二杯 오늘은 \u1112\u1161\u11ab น้ำเย็น मुझे बाज़ार كَتَبَ привет",
    "👍🏽 🇧🇷 👩\u200d💻 1\ufe0f\u20e3 𠮷 \ue000 \ufffd \u2581x",
    "nul\x00 bell\x07 form\x0cfeed \x1c \x85",
    "".join(map(chr, range(1, 32))) + " \U00040000",
    "aaaaaaaaaaa ........ 0000000 ======= " + "pneumono" * 20,
)
"""Texts on which tokenizers often go wrong: white space, digits, accents, scripts and controls."""


class Difference(NamedTuple):
    """An input, what the compiled tokenizer makes of it, and what transformers does."""

    given: object
    found: object
    expected: object

    def __str__(self) -> str:
        return f"{self.given!r:.80} gives {self.found!r:.120} instead of {self.expected!r:.120}"


class Probe:
    """Runs a tokenizer alone in a small graph on ONNX Runtime, to compare it with its source."""

    def __init__(self, tokenizer: Tokenizer, source: SourceTokenizer) -> None:
        with model_graph("probe") as graph:
            text = add_input("text", UINT8, ["batch", "width"], "")
            ids = add_input("ids", INT64, ["batch", "length"], "")
            encoded = tokenizer.add_special_tokens(tokenizer.encode(text, "text"))
            add_output("encoded", encoded, ["batch", "length"], "")
            add_output("decoded", tokenizer.decode(ids), ["batch", "width"], "")
        self._session = load(to_proto(graph).SerializeToString(), threads=1)
        self._source = source

    def encoding_differences(self, texts: Sequence[str]) -> list[Difference]:
        found = map(tensors.from_ids, self._run(texts, [[]])[0])
        results = map(Difference, texts, found, map(self._source.encode, texts))
        return [result for result in results if result.found != result.expected]

    def decoding_differences(self, ids: Sequence[list[int]]) -> list[Difference]:
        found = tensors.from_utf8_rows(self._run([""], ids)[1])
        results = map(Difference, ids, found, map(self._source.decode, ids))
        return [result for result in results if result.found != result.expected]

    def _run(self, texts: Sequence[str], ids: Sequence[list[int]]) -> list[tensors.Tensor]:
        width = max(map(len, ids))
        padded = np.array([row + [NO_TOKEN] * (width - len(row)) for row in ids], np.int64)
        return list(
            self._session.run(None, {"text": tensors.to_utf8("text", texts), "ids": padded})
        )


def check(
    tokenizer: Tokenizer, source: SourceTokenizer, token_count: int, decodes: bool = True
) -> tuple[list[Difference], int]:
    """Returns the differences from transformers, and the number of cases that were tried.

    The cases are `TEXTS`, texts with some of the added tokens, and the texts of random ids below
    `token_count`. If `decodes` is set, those ids are decoded too.
    """
    rng = random.Random(0)
    added = sorted(source.reference.get_added_vocab())
    texts = [*TEXTS, *(f"a{t}b {t} c{t}{t}" for t in rng.sample(added, min(len(added), 3)))]
    ids = [rng.choices(range(token_count), k=12) for _ in range(24)]
    texts += [source.decode(row) for row in ids]
    texts = [text for text in texts if not source.fill_token or source.fill_token not in text]
    probe = Probe(tokenizer, source)
    if not decodes:
        return probe.encoding_differences(texts), len(texts)
    differences = probe.encoding_differences(texts) + probe.decoding_differences(ids)
    return differences, len(texts) + len(ids)
