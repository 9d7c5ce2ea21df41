"""The task `generate`.

`task.py` declares it. Start with `build.py`, which puts together the model (`model.py`), the
generation settings (`defaults.py` and `fixed_settings.py`) and what builds the prompts
(`prompting.py`). A chat template is read by `chat.py`, compiled by `chat_compiler.py` and checked
by `chat_check.py`, on the conversations of `chat_samples.py`. `chat_tools.py` compiles its parts
for tools. `verifier.py` compares a bundle with transformers, which `oracle.py` calls.
"""
