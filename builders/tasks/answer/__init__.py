"""The task `question-answering`.

`task.py` declares it. Start with `build.py`, which loads the model and sizes the windows.
`verifier.py` compares a bundle with transformers' pipeline, which `oracle.py` calls.
"""
