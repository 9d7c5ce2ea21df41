"""Varied prompts for each benchmarked model, made from the text files in this folder."""

from importlib.resources import files

from benchmarks.data.workloads import BART, SMOL, T5


def _lines(name: str) -> list[str]:
    return (files("benchmarks.data") / f"{name}.txt").read_text("utf-8").splitlines()


SENTENCES = _lines("sentences")
ARTICLES = _lines("articles")
QUESTIONS = _lines("questions")
EDITS = _lines("edits")

_REWRITE_REQUESTS = ("Translate into French: ", "Say this more formally: ")

PROMPTS_BY_KIND = {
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
        "rewrites": [request + sentence for sentence in SENTENCES for request in _REWRITE_REQUESTS],
        "edits": EDITS,
        "summaries": [f"Summarize this text.\n\n{article}" for article in ARTICLES],
    },
}


def evenly_spaced(prompts: list[str], count: int) -> list[str]:
    """Returns at most `count` of the prompts, taken at even intervals."""
    count = min(count, len(prompts))
    return [prompts[number * len(prompts) // count] for number in range(count)]


def varied_prompts(model: str, count: int) -> list[str]:
    """Returns at most `count` prompts for the model, from all its kinds of prompt."""
    return evenly_spaced(
        [prompt for kind in PROMPTS_BY_KIND[model].values() for prompt in kind], count
    )
