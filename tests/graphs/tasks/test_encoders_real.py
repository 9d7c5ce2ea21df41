"""Real encoders against sentence-transformers and the pipelines, on texts.json and long texts."""

import numpy as np
import pytest
import transformers

import onnxbake
from tests.support import DATA
from tests.support.inputs.texts import PROSE, TEXTS
from tests.support.sentence_models import cross_encoder, sentence_transformer

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")]

NAMES = "😀 Łucja Żak of Siemens met Anna Schmidt in Kraków."
SAMPLE = [*TEXTS, (DATA / "article.txt").read_text(), " ".join([*PROSE, *PROSE, NAMES])]


def baked(model, folder, **options):
    return onnxbake.Bundle(onnxbake.bake(model, folder / "b.onnx", **options), threads=1)


@pytest.mark.parametrize(
    "model",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_embeddings(model, tmp_path):
    expected = sentence_transformer(model).encode(SAMPLE, batch_size=1)
    error = abs(baked(model, tmp_path).embed(SAMPLE) - expected).max()
    quantized = baked(model, tmp_path, precision="int8").embed(SAMPLE)
    lengths = np.linalg.norm(quantized, axis=1) * np.linalg.norm(expected, axis=1)
    cosine = ((quantized * expected).sum(1) / lengths).min()
    print(f"{model}: {len(SAMPLE)} texts within {error:.0e}, and at int8 cosines of {cosine:.4f}")
    assert error < 1e-4
    assert cosine >= 0.99


def test_embeddings_at_int4(tmp_path):
    """With 4-bit attention and the wide blocks of a decoder, the mean is 0.966."""
    model = "sentence-transformers/all-MiniLM-L6-v2"
    expected = sentence_transformer(model).encode(SAMPLE)
    cosines = (baked(model, tmp_path, precision="int4").embed(SAMPLE) * expected).sum(1)
    assert cosines.mean() > 0.98


def test_scores(tmp_path):
    model, queries = "cross-encoder/ms-marco-MiniLM-L6-v2", SAMPLE[::-1]
    pairs = list(zip(queries, SAMPLE, strict=True))
    expected = cross_encoder(model).predict(pairs, batch_size=1)
    assert baked(model, tmp_path).rerank(queries, SAMPLE) == pytest.approx(expected, abs=1e-4)


def test_labels(tmp_path):
    model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    expected = transformers.pipeline(model=model, task="text-classification", device="cpu")
    found = baked(model, tmp_path).classify(SAMPLE)
    assert [{"label": it.label, "score": pytest.approx(it.score, 1e-4)} for it in found] == (
        expected(SAMPLE, truncation=True)
    )


def test_entities(tmp_path):
    model = "dslim/bert-base-NER"
    pipeline = transformers.pipeline(model=model, task="token-classification", device="cpu")
    bundle = baked(model, tmp_path)
    names = bundle.entities("Siobhan and Nguyen drove to Ouagadougou.")
    assert [it.text for it in names] == ["Siobhan", "Nguyen", "Ouagadougou"]
    found = bundle.entities(SAMPLE)
    for text, entities in zip(SAMPLE, found, strict=True):
        expected = pipeline(text, aggregation_strategy="first", stride=128)
        assert [(it.label, it.start, it.end, pytest.approx(it.score, 1e-3)) for it in entities] == [
            (it["entity_group"], it["start"], it["end"], it["score"]) for it in expected
        ]
    assert len(pipeline.tokenizer(SAMPLE[-1]).input_ids) > 1000
    assert (found[-1][-1].label, found[-1][-1].text) == ("LOC", "Kraków")


def test_labels_of_pairs_by_deberta(tmp_path):
    model, others = "cross-encoder/nli-deberta-v3-xsmall", SAMPLE[::-1]
    pipeline = transformers.pipeline(model=model, task="text-classification", device="cpu")
    pairs = [{"text": text, "text_pair": it} for text, it in zip(SAMPLE, others, strict=True)]
    ranked = pipeline(pairs, top_k=None, truncation=True)
    bundle = baked(model, tmp_path)
    labels = bundle.metadata["labels"]
    by_label = ({it["label"]: it["score"] for it in row} for row in ranked)
    expected = np.array([[row[label] for label in labels] for row in by_label])

    def scores(bundle):
        return np.array([[it.scores[k] for k in labels] for it in bundle.classify(SAMPLE, others)])

    error, quantized = (
        abs(scores(bundle) - expected).max(),
        scores(baked(model, tmp_path, precision="int8")),
    )
    same, errors = quantized.argmax(1) == expected.argmax(1), abs(quantized - expected).max(1)
    print(f"{model}: {len(pairs)} pairs within {error:.0e}, and at int8 {same.sum()} same labels,")
    print(f"with errors of {errors.mean():.4f} on average and {errors.max():.3f} at most")
    assert error < 1e-4
    assert same.mean() > 0.95
