"""The task `generate`.

`task.py` declares it. Start with `build.py`, which puts together the model (`model.py`), the
generation settings (`defaults.py` and `fixed_settings.py`), the chat template (`chat.py`) and the
prompt's framing (`prompting.py`). `verifier.py` compares a bundle with transformers, which
`oracle.py` calls.
"""
