"""The benchmarked models, and the calls that the speed benchmark times."""

from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from benchmarks.data.article import ARTICLE

T5 = "google-t5/t5-small"
BART = "facebook/bart-large-cnn"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PRECISIONS = {T5: ("fp32", "int8"), BART: ("fp32", "int8"), SMOL: ("fp32", "int8", "int4")}
"""The precisions at which each model is measured. fp32 comes first, as the reference."""


_SENTENCES = [
    "The train to Hamburg leaves from the second platform.",
    "Please close the window before you go.",
    "My sister has worked at the hospital for eleven years.",
    "We could not find the hotel, so we asked a policeman for the way.",
    "The committee will publish its report next week.",
    "It rained all day.",
    "Children under twelve must be accompanied by an adult.",
    "He forgot his keys in the office again.",
]
_LONG_SENTENCE = (
    "Although the train to Hamburg usually leaves from the second platform, passengers should"
    " check the screens this weekend, because engineers are replacing several old signals."
)
"""This sentence's translation has over 32 tokens.

With a shorter one, `min_new_tokens` would make the model repeat itself. Repeats are easy to draft,
so speculation would look better than it is.
"""


@dataclass(frozen=True)
class Workload:
    """One timed call. Every backend that can batch must get its texts as a single batch.

    `Bundle` cuts a long list into several batches, so a test checks that no workload is that long.
    """

    model: str
    name: str
    texts: list[str]
    parameters: dict[str, Any]


def fixed_length(tokens: int, beams: int = 1) -> dict[str, Any]:
    """Returns parameters that make every backend generate the same number of tokens."""
    return {"num_beams": beams, "min_new_tokens": tokens, "max_new_tokens": tokens}


def short_name(model: str) -> str:
    """Returns a hub id without its owner, as the tables show it."""
    return model.rpartition("/")[2]


def _to_german(texts: list[str]) -> list[str]:
    return [f"translate English to German: {text}" for text in texts]


def question_after(words: int) -> list[str]:
    """Returns one prompt with so many words of the article, which is repeated if need be."""
    text = " ".join(islice(cycle(ARTICLE.split(" ")[:-1]), words))
    return [f"{text}\n\nWhat will the new bridge look like?"]


WORKLOADS = [
    Workload(T5, "greedy, a sentence, 32 tokens", _to_german([_LONG_SENTENCE]), fixed_length(32)),
    Workload(T5, "4 beams, an article, 64 tokens", [f"summarize: {ARTICLE}"], fixed_length(64, 4)),
    Workload(T5, "4 beams, 8 sentences, 24 tokens", _to_german(_SENTENCES), fixed_length(24, 4)),
    Workload(BART, "its defaults, an article", [ARTICLE], {}),
    Workload(SMOL, "greedy, a question, 32 tokens", ["Why is the sky blue?"], fixed_length(32)),
    Workload(SMOL, "greedy, a question, 256 tokens", ["Why is the sky blue?"], fixed_length(256)),
    Workload(SMOL, "greedy, a 750-token prompt, 64 tokens", question_after(565), fixed_length(64)),
    Workload(
        SMOL, "greedy, a 2,000-token prompt, 64 tokens", question_after(1570), fixed_length(64)
    ),
]
