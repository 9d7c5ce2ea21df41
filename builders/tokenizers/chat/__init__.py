"""Finds out at bake time what a chat template writes around a message.

A bundle cannot run Jinja. It holds the text before and after the message, so the template must
treat all messages alike. To show that it does, the template is rendered with a placeholder for the
message (`placeholders.py`), in a sandbox that sees each use of it (`sandbox.py`, `unknowns.py`).
Start with `branches.py`, which drives these. `source.py` is the reference to compare a bundle with.

`searches.py` extends them to conversations, in which a template may look for fixed texts such as
`</think>`. `variables.py` checks what `--template-option` passes to a template.
`tools.py` is the reference for conversations with tools.
"""
