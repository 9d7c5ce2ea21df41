"""The task `transcribe`, which turns speech into text with a Whisper checkpoint.

`task.py` declares it, and `build.py` traces its graph. That takes the model from `model.py`, the
special tokens from `tokens.py` and the settings to bake from `defaults.py`. `verifier.py` compares
a bundle with transformers, which it asks through `oracle.py`.
"""
