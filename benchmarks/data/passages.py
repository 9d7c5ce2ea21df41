"""The texts that the embedding benchmark reads, made from the text files in this folder."""

import random
import re

from benchmarks.data.prompts import ARTICLES, EDITS, QUESTIONS, SENTENCES

_ARTICLE_SENTENCES = [it for article in ARTICLES for it in re.split(r"(?<=\.) ", article)]

CORPUS = [*SENTENCES, *_ARTICLE_SENTENCES, *EDITS, *ARTICLES]
"""The texts that are searched, with `QUESTIONS` as the queries."""


def mixed_lengths(count: int) -> list[str]:
    """Returns texts of 1 to 16 sentences in random order. As in real data, most are short."""
    chance = random.Random(0)
    sizes = (round(2 ** (4 * chance.random() ** 2)) for _ in range(count))
    return [" ".join(chance.sample(_ARTICLE_SENTENCES, size)) for size in sizes]


WORKLOADS = {
    "one short query, 100 times": [[question] for question in QUESTIONS],
    "256 texts of mixed length": [mixed_lengths(256)],
    "16 passages of 512 tokens": [[" ".join(ARTICLES[at : at + 4]) for at in range(0, 48, 3)]],
}
"""The texts of each call, by the name of the workload. The passages are cut at 512 tokens."""
