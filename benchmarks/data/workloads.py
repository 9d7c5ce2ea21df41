"""The benchmarked models, and the prompts and parameters that several benchmarks share."""

from itertools import cycle, islice
from typing import Any

from benchmarks.data.article import ARTICLE

T5 = "google-t5/t5-small"
BART = "facebook/bart-large-cnn"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE_SMOL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PRECISIONS = {
    T5: ("fp32", "int8"),
    BART: ("fp32", "int8"),
    SMOL: ("int8", "int4"),
    LARGE_SMOL: ("int8", "int4"),
}
"""The precisions at which each model is measured."""


def fixed_length(tokens: int, beams: int = 1) -> dict[str, Any]:
    """Returns parameters that make every backend generate the same number of tokens."""
    return {"num_beams": beams, "min_new_tokens": tokens, "max_new_tokens": tokens}


def short_name(model: str) -> str:
    """Returns a hub id without its owner, as the tables show it."""
    return model.rpartition("/")[2]


def question_after(words: int) -> list[str]:
    """Returns one prompt with so many words of the article, which is repeated if need be."""
    text = " ".join(islice(cycle(ARTICLE.split(" ")[:-1]), words))
    return [f"{text}\n\nWhat will the new bridge look like?"]
