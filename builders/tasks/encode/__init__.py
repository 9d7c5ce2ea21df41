"""What the tasks share that read a text with an encoder, and generate nothing.

`task.py` has their base class, and `loading.py` loads a checkpoint's encoder and tokenizer for one.
`library_files.py` reads the files that sentence-transformers adds to a checkpoint, and `modules.py`
its modules after the first. `prompts.py` and `templates.py` read what it puts around a text.
`verifier.py` has the base of their verifiers.
"""
