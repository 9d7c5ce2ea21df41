"""The task `tokenize`, which is the smallest example of a task.

`task.py` declares it, `build.py` builds it, and `verifier.py` compares its ids with transformers'.
"""
