"""The tasks that a bundle can have, such as generating text, embedding it or tokenizing it.

Start with `task.py`, which says what a task declares, and then read `tokenize/`, the smallest one.
Each task's package has the same files: `task.py` declares it, `build.py` reads a checkpoint and
traces the graph, and `verifier.py` compares a bundle with transformers. `registry.py` lists the
tasks. `comparison.py` and `oracle_loading.py` hold what the verifiers share.
"""
