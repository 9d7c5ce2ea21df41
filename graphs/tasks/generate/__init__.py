"""The graph of the task `generate`.

Start with `graph.py`, which connects the prompt, the search and the outputs. `parameters.py`
declares what a caller can set, and `inputs.py` adds the inputs that hold the prompts. `prompt.py`
turns those into token ids, and `chat/` applies the chat template for it. `grammar_inputs.py`
adds what holds the output to a form, and `turn/` handles reasoning and the calls of tools.
"""
