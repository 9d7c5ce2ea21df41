"""Real NLI models against the pipeline `zero-shot-classification`."""

import pytest

import onnxbake
from tests.graphs.tasks.test_zero_shot import TASK, assert_as_the_pipeline, pipeline_of
from tests.support.inputs.texts import PROSE, TEXTS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")]

LABELS = ["travel", "crème brûlée 😀"]


@pytest.mark.parametrize(
    ("model", "step"), [("cross-encoder/nli-MiniLM2-L6-H768", 1), ("facebook/bart-large-mnli", 8)]
)
def test_scores(model, step, tmp_path):
    """The larger model reads every eighth of the shared texts, and one text past its positions."""
    bundle = onnxbake.Bundle(onnxbake.bake(model, tmp_path / "b.onnx", task=TASK), threads=1)
    pipeline, texts, long = pipeline_of(model), [*filter(None, TEXTS)][::step], " ".join(PROSE * 2)
    assert len(pipeline.tokenizer(long).input_ids) > bundle.metadata["limits"]["positions"]
    assert_as_the_pipeline(bundle, pipeline, texts, LABELS)
    assert_as_the_pipeline(bundle, pipeline, texts[:4], LABELS, multi_label=True)
    assert_as_the_pipeline(bundle, pipeline, [long], LABELS[:1])
