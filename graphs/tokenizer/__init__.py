"""Compiles a tokenizer of the `tokenizers` library into numeric ONNX operators.

The input is a description, which is the JSON of `tokenizer.json`. As in the library, a text goes
through `normalizers/`, `pre_tokenizers/`, one of `models/` and `post_processors/`, and ids come
back through `decoders/`. `regex/` and `tables/` hold what several steps share. `segments.py`
finds the characters and words that a span of the text may not cut.

Start with `tape.py`, which says how a batch of text is held, and then read `compiler.py`, which
puts the stages in order. Tasks need only `protocol.py`. `extensions.py` is a second implementation
of it, on the operators of onnxruntime-extensions.
"""
