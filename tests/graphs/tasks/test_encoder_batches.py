"""With an encoder too, a text's result does not depend on its batch, at any precision."""

import random

import numpy as np
import pytest

import onnxbake
from tests.support.checkpoints.tiny_encoders import FAMILIES, mixed_texts

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")

CALLS = {
    "embed": lambda bundle, texts: bundle.embed(texts).tolist(),
    "rerank": lambda bundle, texts: bundle.rerank("the", texts),
    "text-classification": onnxbake.Bundle.classify,
    "token-classification": onnxbake.Bundle.entities,
}
FORMS = [
    {"precision": precision, **portable}
    for precision in ("fp32", "int8", "int4")
    for portable in ({}, {"portable": True})
]
QUICK = [
    ("bert", "embed", {"precision": "fp32"}),
    ("bert", "embed", {"precision": "int8"}),
    ("qwen3", "embed", {"precision": "int8"}),
    ("bert", "rerank", {"precision": "int4"}),
]
GRID = [
    *((family, "embed", form) for family in FAMILIES for form in FORMS),
    *(
        (family, task, form)
        for family in ("bert", "modernbert", "deberta-v2")
        for task in [*CALLS][1:]
        for form in FORMS
    ),
    *(("bart", "text-classification", form) for form in FORMS),
]


@pytest.mark.parametrize(
    ("family", "task", "form"),
    [pytest.param(*it, marks=() if it in QUICK else pytest.mark.slow) for it in GRID],
    ids=str,
)
@pytest.mark.oldest
def test_a_text_has_the_same_bits_in_any_batch(shelf, family, task, form):
    bundle = onnxbake.Bundle(shelf.encoder_path(family, task, **form), threads=2)
    call, texts, chance = CALLS[task], mixed_texts(), random.Random(0)
    alone = {text: call(bundle, [text])[0] for text in texts}
    for size in (2, 5, 9, 120):
        batch = chance.choices(texts, k=size)
        assert call(bundle, batch) == [alone[text] for text in batch]
    if task == "embed":
        cosines = (
            shelf.encoder_bundle(family, task).embed(texts) * np.array([*map(alone.get, texts)])
        ).sum(1)
        assert cosines.min() > {"fp32": 0.99999, "int8": 0.99, "int4": 0.8}[form["precision"]]
