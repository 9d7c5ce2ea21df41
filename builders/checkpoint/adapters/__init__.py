"""Merging a LoRA adapter, as peft saves it, into the weights of its base, without torch.

Start with `fine_tune.py`, which presents a base and its adapter as one checkpoint. `base.py` finds
the base. `settings.py` reads adapter_config.json, and `changes.py` the adapter's tensors.
`model_config.py` gives config.json the adapter's head and vocabulary. `merging.py` applies each
change to its weight, which `names.py` finds and `ties.py` may share with others. `lora.py` has the
arithmetic.
"""
