"""The task `rerank`.

`task.py` declares it, `build.py` bakes it, and `verifier.py` compares it with `CrossEncoder`.
`scorers.py` reads the layers that make a score.
"""
