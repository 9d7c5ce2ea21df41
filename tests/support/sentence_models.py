"""Loads the oracles of sentence-transformers, which cannot be imported beside transformers 4."""


def sentence_transformer(folder=None, **options):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(folder and str(folder), device="cpu", **options)


def cross_encoder(folder, **options):
    from sentence_transformers import CrossEncoder

    return CrossEncoder(str(folder), device="cpu", **options)
