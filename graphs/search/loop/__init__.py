"""The `loop` engine: greedy search, sampling and beam search in one standard ONNX `Loop`.

Read `state.py` for what the loop carries, then `engine.py` for what one iteration does.
`beams.py` is one step of beam search, and `drafters` guess tokens for speculative decoding.

The engine is given a `Search` (see `../engine.py`), which holds the model with its prompt already
read, the settings, and each text's length limits. `Search.forward` runs the model. `Search.pick`
and `Search.top_tokens` apply the logits processors and return the best tokens.
"""
