"""The models, which split each word into tokens of the vocabulary: BPE, Unigram and WordPiece.

Each is a class that builds its tables from the `model` of a description, and is then called on a
`Tape` to give `Tokens`. Start with `wordpiece.py`, the simplest. `merges.py` has BPE's loop and
`viterbi.py` has Unigram's. Those two models share `runs.py` and `byte_fallback.py`.
`sentencepiece_bpe.py` runs SentencePiece's own BPE on that of `bpe.py`.
"""
