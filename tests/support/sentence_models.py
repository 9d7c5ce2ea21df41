"""Loads the oracles of sentence-transformers, which cannot be imported beside transformers 4."""

import numpy as np

from onnxbake.builders.verify import verifier_for


def sentence_transformer(folder=None, **options):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(folder and str(folder), device="cpu", **options)


def cross_encoder(folder, **options):
    from sentence_transformers import CrossEncoder

    return CrossEncoder(folder and str(folder), device="cpu", **options)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5 * max(abs(expected).max(), 1))


def assert_verified(bundle, folder):
    verifier = verifier_for(bundle, str(folder))
    comparisons = list(verifier.compare(verifier.samples))
    assert comparisons and not [it for it in comparisons if it.differences]
