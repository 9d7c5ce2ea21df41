"""Texts for the tests. data/texts.json is model-written; the rest is generated from seeds."""

import json
import random

from tests.support import DATA

_ENTRIES = json.loads((DATA / "texts.json").read_text())
TEXTS = [entry["text"] for entry in _ENTRIES]
PROSE = [entry["text"] for entry in _ENTRIES if entry["kind"].startswith("prose")]

_BLOCKS = [
    *[(0x20, 0x7E)] * 4,
    *[(0x00, 0x20), (0x7F, 0xFF), (0x100, 0x24F), (0x300, 0x36F), (0x370, 0x52F), (0x590, 0x6FF)],
    *[(0x900, 0xDFF), (0xE00, 0xEFF), (0x1100, 0x11FF), (0x1E00, 0x1FFF), (0x2000, 0x21FF)],
    *[(0x2460, 0x27BF), (0x3000, 0x33FF), (0x4E00, 0x9FFF), (0xAC00, 0xD7A3), (0xF900, 0xFFFF)],
    *[(0x1D400, 0x1D7FF), (0x1F1E6, 0x1F1FF), (0x1F300, 0x1FAFF), (0x80, 0xD7FF)],
    *[(0x10000, 0x1FFFF), (0x20000, 0x10FFFF)],
]
_AWKWARD = [
    *(" ", "  ", "   ", "\n", "\r\n", "\n\n", "\t", "\xa0", "\u3000", "\u2581", "\u200d", "\ufe0f"),
    *("\u0301", "\u0323\u0307", "\u0345", "\u094d", "\u0600", "\x00", "\ufffd", "\u017f", "\u03a3"),
    *(
        "'s",
        "'LL",
        "n't",
        " .",
        " ' ",
        "...",
        "000",
        "12345",
        "<",
        ">",
        "_",
        "##",
        "\xa9",
        "\u2122",
    ),
    *("</s>", "<unk>", "<extra_id_1>", "<extra_id_10>", "<mask>", "[SEP]", "<|endoftext|>"),
]
_WORDS = " ".join(PROSE).split()


def generated_texts(count, seed=0, extra=()):
    """Mixtures of words, runs of one character, many scripts, marks and special tokens."""
    chance = random.Random(seed)

    def characters():
        low, high = chance.choice(_BLOCKS)
        return "".join(chr(chance.randint(low, high)) for _ in range(chance.randint(1, 5)))

    makers = [
        characters,
        lambda: characters()[0],
        lambda: chance.choice(_WORDS),
        lambda: " " + chance.choice(_WORDS),
        lambda: chance.choice([*_AWKWARD, *extra]),
        lambda: chance.choice([*_AWKWARD, *extra]),
        lambda: chance.choice("=-.a0 !*") * chance.randint(2, 24),
    ]
    return [
        "".join(chance.choice(makers)() for _ in range(chance.randint(0, 12))) for _ in range(count)
    ]


def real_prompts():
    """Over a hundred prompts for real checkpoints: tasks, lengths and scripts vary."""
    tasks = [f"translate English to {name}: " for name in ("German", "French", "Romanian")]
    tasks += ["summarize: ", "cola sentence: ", "Answer the question: ", ""]
    short = [tasks[n % len(tasks)] + text for n, text in enumerate(PROSE + TEXTS[50:138:2])]
    long = ["summarize: " + " ".join(PROSE[n : n + 4 + n]) for n in range(0, 24, 2)]
    prompts = short + long
    random.Random(0).shuffle(prompts)
    return prompts
