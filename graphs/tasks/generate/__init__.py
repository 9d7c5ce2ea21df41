"""The graph of the task `generate`.

Start with `graph.py`, which connects the prompt, the search and the outputs. `parameters.py`
declares what a caller can set, and `inputs.py` adds the inputs that hold the prompts.

`prompt.py` turns separate texts into token ids, after `template.py` has added the prefix and the
chat template. `conversation.py` does the same for a conversation, which `messages.py` reads, with
the template as `layout.py` describes it.
"""
