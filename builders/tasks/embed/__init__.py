"""The task `embed`.

`task.py` declares it, `build.py` bakes it, and `verifier.py` compares it with
sentence-transformers. `static.py` reads a checkpoint of static embeddings.
"""
