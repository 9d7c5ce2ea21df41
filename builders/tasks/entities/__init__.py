"""The task `token-classification`.

`task.py` declares it, `build.py` bakes it, and `verifier.py` compares it with `oracle.py`, which
calls the pipeline.
"""
