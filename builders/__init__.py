"""From a checkpoint's files to a bundle on disk.

Start with `bake.py`, which is the whole flow: it finds the checkpoint, has a task trace the graph,
and saves the result. `options.py` declares what a user can choose, and `verify.py` compares a
bundle with transformers.

- `checkpoint/` finds and reads the config and the weights.
- `families/` describes each architecture that onnxbake knows, and `optimum/` reads all others.
- `tokenizers/` loads the tokenizer, and checks the compiled one against it.
- `tasks/` puts these together for each kind of bundle.
- `writing/` saves the graph.
"""
