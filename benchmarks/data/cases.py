"""The rows of the speed benchmark. Each has several calls, so that none is one lucky text.

Every library is made to generate the same number of tokens. Except for beams, which draft nothing,
the prompts are chosen so that the model's own answer is longer than that. A forced continuation
would repeat itself, and repeats are easy to draft, so speculation would look better than it is.
"""

from dataclasses import dataclass
from typing import Any

from benchmarks.data.article import ARTICLE
from benchmarks.data.prompts import ARTICLES, SENTENCES
from benchmarks.data.workloads import BART, LARGE_SMOL, SMOL, T5, fixed_length


@dataclass(frozen=True)
class Case:
    """One row. A library that can batch gets the texts of a call as a single batch."""

    name: str
    description: str
    calls: list[list[str]]
    """The texts of each call."""

    parameters: dict[str, Any]
    usual_calls: int
    """How many of the calls a run makes, unless it is told."""

    is_in_mean: bool = True

    @property
    def has_schema(self) -> bool:
        return "json_schema" in self.parameters


_QUESTIONS = [
    "What should I check before buying a used car?",
    "How did the printing press change life in Europe?",
    "Write a Python function that checks whether a number is prime, and explain how it works.",
    "I have my first job interview tomorrow and feel very nervous. How should I prepare?",
    "Why did the Western Roman Empire collapse?",
    "Tell a story about a robot that is afraid of the dark.",
    "What are the advantages and disadvantages of working from home?",
    "My laptop has become very slow over the past month. What can I try?",
    "How can a student on a small income begin saving money?",
    "Describe how binary search works and why it is fast.",
    "Plan a relaxed one-day visit to Rome for someone who dislikes crowds and loves food.",
    "What is inflation, and why does it matter to people with savings?",
    "How can I stop putting off important tasks until the last minute?",
    "Explain in detail how vaccines work.",
    "Walk me through repairing a flat bicycle tyre.",
    "What is the difference between a list and a tuple in Python?",
]

_ABOUT_ARTICLES = [
    "Explain in a paragraph what the council decided about buses, and what each side thinks.",
    "Write a paragraph for parents on what happened when schools started lessons later.",
    "Explain in a paragraph how the hospital cut its waiting times, and what others could learn.",
    "Describe in detail what went wrong for the travellers, and how it could be prevented.",
    "Explain in a paragraph how the island gets its power now, and what that means for residents.",
    "Write a paragraph on how the office tower was turned into homes, and what was difficult.",
]
"""Question `n` is about one of the five articles from number `5 * n` on."""

_CONTEXTS = [
    "\n\n".join([*ARTICLES[5 * number : 5 * number + 5], question])
    for number, question in enumerate(_ABOUT_ARTICLES)
]

_TICKETS = [
    "Ada Lovelace was charged twice for order 4471 last Monday, and wants her money back today.",
    "Omar Haddad says that the app crashes whenever he opens the invoice of order 90312.",
    "The parcel of Mei Tanaka's order 2208 was left in the rain, and two of the books are ruined.",
    "Lars Eriksen cannot log in since he changed his email, so he cannot track order 77140.",
]
_FIELDS = {
    "customer": {"type": "string", "maxLength": 40},
    "category": {"type": "string", "enum": ["billing", "bug", "account", "shipping"]},
    "order": {"type": "integer"},
    "urgent": {"type": "boolean"},
    "summary": {"type": "string", "maxLength": 120},
}
_SCHEMA = {
    "type": "object",
    "properties": _FIELDS,
    "required": list(_FIELDS),
    "additionalProperties": False,
}
_RECORDS = [f"Give this ticket as JSON with the keys {', '.join(_FIELDS)}: {it}" for it in _TICKETS]

_LONG_SENTENCES = [
    "Although the train to Hamburg usually leaves from the second platform, passengers should"
    " check the screens this weekend, because engineers are replacing several old signals.",
    "The committee will publish its report on the condition of the country's schools next week,"
    " but several members have already said that they disagree with its main recommendations.",
    "When we finally reached the hotel after a long journey through the mountains, the restaurant"
    " had closed, so the owner made us some soup and brought it up to our room on a tray.",
    "Children under twelve may use the swimming pool only if they are accompanied by an adult,"
    " who must stay within reach of them at all times and follow the instructions of the staff.",
]

_SAMPLING = {"do_sample": True, "temperature": 0.7, "top_k": 50, "top_p": 0.9, "seed": 1}
_BATCH_SIZE = 8


def _alone(texts: list[str]) -> list[list[str]]:
    return [[text] for text in texts]


def _batches(texts: list[str]) -> list[list[str]]:
    return [texts[start : start + _BATCH_SIZE] for start in range(0, len(texts), _BATCH_SIZE)]


def _to_german(texts: list[str]) -> list[str]:
    return [f"translate English to German: {text}" for text in texts]


def _chat_cases(questions: int, contexts: int) -> list[Case]:
    answer, record = fixed_length(80), {"max_new_tokens": 160, "json_schema": _SCHEMA}
    return [
        Case("chat", "a question, 80 tokens", _alone(_QUESTIONS[:8]), answer, questions),
        Case(
            "sampled",
            "a question, 80 tokens at temperature 0.7, top_k 50 and top_p 0.9",
            _alone(_QUESTIONS[8:]),
            answer | _SAMPLING,
            questions,
        ),
        Case(
            "context",
            "64 tokens after a prompt of about 780",
            _alone(_CONTEXTS),
            fixed_length(64),
            contexts,
        ),
        Case(
            "schema",
            "a record under a JSON schema, in ms a token",
            _alone(_RECORDS),
            record,
            questions,
            is_in_mean=False,
        ),
        Case(
            "batch",
            "8 questions at once, 80 tokens each",
            _batches(_QUESTIONS),
            answer,
            contexts // 2,
            is_in_mean=False,
        ),
    ]


_STORIES = [ARTICLE, *(" ".join(ARTICLES[start : start + 2]) for start in (6, 12, 18))]

CASES = {
    T5: [
        Case(
            "greedy",
            "a sentence, 32 tokens",
            _alone(_to_german(_LONG_SENTENCES)),
            fixed_length(32),
            4,
        ),
        Case(
            "beams",
            "4 beams, an article, 64 tokens",
            _alone([f"summarize: {story}" for story in _STORIES]),
            fixed_length(64, beams=4),
            4,
        ),
        Case(
            "batch",
            "4 beams, 8 sentences at once, 24 tokens each",
            _batches(_to_german(SENTENCES[:32])),
            fixed_length(24, beams=4),
            4,
        ),
    ],
    BART: [Case("beams", "its defaults, an article", _alone(_STORIES), {}, 2)],
    SMOL: _chat_cases(questions=4, contexts=4),
    LARGE_SMOL: _chat_cases(questions=3, contexts=2),
}

ESSAY = "Write a long, detailed history of shipbuilding, from the first rafts to the present day."
"""The prompt after which the cost of an early and of a late step is measured."""
