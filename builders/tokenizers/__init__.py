"""Turns a checkpoint's tokenizer files into a tokenizer for the graph, and checks it.

Start with `source.py`. Its `SourceTokenizer` holds the tokenizer that transformers loads
(`loading.py`), and hands a description of it to the compiler in `graphs/tokenizer`. `baked.py` then
compares the compiled tokenizer with that source (`check.py`). `chat/` analyses chat templates.
"""
