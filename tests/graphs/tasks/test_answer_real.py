"""Question answering on real checkpoints, against the pipeline of transformers 4.57."""

import random

import pytest

import onnxbake
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.answer.oracle import AnswerOracle
from tests.support.checkpoints.tiny_readers import approximately
from tests.support.inputs.texts import PROSE

pytestmark = [pytest.mark.slow, pytest.mark.pipeline]

FACTS = {
    "Who repaired the lighthouse?": "😀 The lighthouse was repaired by Łucja Żółkiewska in 1987.",
    "What does a crème brûlée cost?": "At Café Zoë, a cre\u0300me brûlée costs €7.50.",
    "What is the panda called?": "The zoo's new panda is called 明天, which means tomorrow.",
    "Where does Ольга live?": "Ольга moved away.\r\nShe now lives in\u00a0Санкт-Петербург.",
    "How deep is the well?": "𠮷 👩\u200d💻 The well is  42.5 metres   deep, and dry.",
    "What did the sign say?": 'The sign said "ΟΔΟΣ [SEP] <s> İstanbul" in red letters.',
}
UNANSWERABLE = ["Who won the chess final on Mars?", "How many moons does the violin have?"]


def document(words, seed):
    """Prose with all the facts among it."""
    chance, parts = random.Random(seed), [*FACTS.values()]
    while len(" ".join(parts).split()) < words:
        parts.insert(chance.randint(0, len(parts)), chance.choice(PROSE))
    return " ".join(parts)


def cases():
    questions = [*FACTS, *UNANSWERABLE]
    for number, question in enumerate(questions):
        yield question, FACTS.get(question, PROSE[0]), 15, 0
        yield question, FACTS.get(question, PROSE[1]), [2, 30][number % 2], 1
        yield question, document(300, number), 15, number % 2
    yield questions[0], document(5000, seed=0), 15, 0
    yield questions[1], document(5000, seed=1), 15, 1


@pytest.mark.parametrize(
    "model",
    [
        "deepset/bert-base-cased-squad2",
        "deepset/roberta-base-squad2",
        "distilbert/distilbert-base-cased-distilled-squad",
    ],
)
def test_answers_offsets_and_scores_equal_the_pipeline(model, tmp_path):
    bundle = onnxbake.Bundle(onnxbake.bake(model, tmp_path / "b.onnx"), threads=1)
    assert (bundle.metadata["window"], bundle.metadata["overlap"]) == (384, 128)
    reference = AnswerOracle(Checkpoint.find(model))
    pairs = []
    for *texts, longest, impossible in cases():
        settings = {"max_answer_length": longest, "handle_impossible_answer": impossible}
        pairs.append((bundle.answer(*texts, **settings), reference.by_pipeline(*texts, **settings)))
    gap = max(abs(found.score - expected.score) for found, expected in pairs)
    print(f"{model}: {len(pairs)} cases, scores within {gap:.0e}", [a.answer for a, _ in pairs])
    assert [found for found, _ in pairs] == [approximately(expected) for _, expected in pairs]
