"""Varied prompts for each benchmarked model, from the model-written texts in `data`."""

from importlib.resources import files

from benchmarks.workloads import BART, SMOL, T5


def _lines(name: str) -> list[str]:
    return (files("benchmarks") / "data" / f"{name}.txt").read_text("utf-8").splitlines()


SENTENCES, ARTICLES, QUESTIONS, EDITS = map(_lines, ["sentences", "articles", "questions", "edits"])

_TO_SMOL = ("Translate into French: ", "Say this more formally: ")

KINDS = {
    T5: {
        "translations": [
            f"translate English to {language}: {sentence}"
            for sentence in SENTENCES
            for language in ("German", "French", "Romanian")
        ],
        "summaries": [f"summarize: {article}" for article in ARTICLES],
    },
    BART: {"summaries": ARTICLES},
    SMOL: {
        "questions": QUESTIONS,
        "rewrites": [request + sentence for sentence in SENTENCES for request in _TO_SMOL],
        "edits": EDITS,
        "summaries": [f"Summarize this text.\n\n{article}" for article in ARTICLES],
    },
}


def spread(prompts: list[str], count: int) -> list[str]:
    """At most `count`, taken evenly."""
    count = min(count, len(prompts))
    return [prompts[number * len(prompts) // count] for number in range(count)]


def varied(model: str, count: int) -> list[str]:
    return spread([prompt for kind in KINDS[model].values() for prompt in kind], count)
