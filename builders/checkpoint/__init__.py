"""Finding and reading a checkpoint: the files that `save_pretrained` writes.

Start with `folder.py`, which finds the files in a folder or on the hub. `config.py` and
`generation_config.py` read the two configs. `weights.py` gives a family its weights by name, from
the files that `weight_files.py` opens, and `pickles.py` reads PyTorch's format without torch.
`newer_config.py` lets transformers 4 load a config that version 5 saved. `sources.py` joins a
checkpoint with an adapter, which `adapters/` merges, or with the tokenizer of another.
"""
