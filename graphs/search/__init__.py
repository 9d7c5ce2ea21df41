"""Decoding inside the graph: greedy search, sampling and beam search, as in `generate()`.

Start with `engine.py`. It defines one call's `Search`, and the `Engine` that runs it. There are
two engines: `loop/` is built on a standard ONNX `Loop`, and `contrib/` on ONNX Runtime's own
search operators. Both use these modules:

- `settings.py` works out the generation settings that are in effect for a call.
- `plan.py` works out the tokens that each text starts from, and its length limits.
- `logits_processors.py` bans, penalizes and forces tokens.
- `constraint.py` holds the output to a grammar. Only the loop engine carries its state.
- `sampling.py` picks a token when there are no beams.
"""
