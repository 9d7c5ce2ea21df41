"""The task `embed`.

`task.py` declares it, `build.py` bakes it, and `verifier.py` compares it with
sentence-transformers. `modules.py` reads the modules that follow the transformer.
"""
