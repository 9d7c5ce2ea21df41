"""The task `zero-shot-classification`.

`task.py` declares it, `build.py` bakes it, and `verifier.py` compares it with the pipeline.
"""
