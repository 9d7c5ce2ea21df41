"""The graphs of the tasks that read a text with an encoder, and generate nothing.

`embed.py`, `rerank.py`, `classify.py`, `zero_shot.py` and `entities.py` each hold a task. All use
`reader.py`, which tokenizes and truncates the texts. `entity_words.py` gives each word the label of
its tokens, for which `token_scores.py` can keep all scores. `entity_groups.py` joins the words into
entities, and `parameters.py` declares what a caller can set.
"""
