"""What the benchmarks run. The texts are model-written."""

from dataclasses import dataclass
from typing import Any

from benchmarks.timing import ARTICLE

T5, BART = "google-t5/t5-small", "facebook/bart-large-cnn"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PRECISIONS = {T5: ("fp32", "int8"), BART: ("fp32", "int8"), SMOL: ("fp32", "int8", "int4")}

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
"""Its translation has over 32 tokens. An output that is forced on would repeat, and draft well."""


@dataclass(frozen=True)
class Workload:
    model: str
    name: str
    texts: list[str]
    parameters: dict[str, Any]


def exactly(tokens: int, beams: int = 1) -> dict[str, Any]:
    return {"num_beams": beams, "min_new_tokens": tokens, "max_new_tokens": tokens}


def _to_german(texts: list[str]) -> list[str]:
    return [f"translate English to German: {text}" for text in texts]


_LONG_PROMPT = f"{ARTICLE}\n\n{ARTICLE}\n\nWhat will the new bridge look like?"

WORKLOADS = [
    Workload(T5, "greedy, a sentence, 32 tokens", _to_german([_LONG_SENTENCE]), exactly(32)),
    Workload(T5, "4 beams, an article, 64 tokens", [f"summarize: {ARTICLE}"], exactly(64, 4)),
    Workload(T5, "4 beams, 8 sentences, 24 tokens", _to_german(_SENTENCES), exactly(24, 4)),
    Workload(BART, "its defaults, an article", [ARTICLE], {}),
    Workload(SMOL, "greedy, a question, 32 tokens", ["Why is the sky blue?"], exactly(32)),
    Workload(SMOL, "greedy, a 750-token prompt, 32 tokens", [_LONG_PROMPT], exactly(32)),
]
