"""Applies a chat template in the graph.

Every prompt is a conversation, and all the prompts of a call have the same sequence of roles. With
the input `role`, there is one prompt, and each row of `text` is one of its messages. Without it,
each row is a prompt whose only message is the user's.

Start with `template.py`, the table that a bake makes of a Jinja template. `messages.py` reads the
messages, and `writing.py` puts the template's text around them. `conversation.py` has what only
`--with messages` needs: the checks of `role`, and the dropping of old turns.

`--with tools` adds one step before these. `parts.py` splits the tools, the calls and the results
into parts, by the rules in `tool_rules.py`, and the table then treats each part as a message.
`json_reading.py` and `json_writing.py` spell the JSON in them as the template would.
"""
