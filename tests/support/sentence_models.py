"""Loads the oracles of sentence-transformers, which cannot be imported beside transformers 4."""

import numpy as np


def sentence_transformer(folder=None, **options):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(folder and str(folder), device="cpu", **options)


def cross_encoder(folder, **options):
    from sentence_transformers import CrossEncoder

    return CrossEncoder(str(folder), device="cpu", **options)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5 * max(abs(expected).max(), 1))
