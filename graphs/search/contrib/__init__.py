"""The `contrib` engine, on ONNX Runtime's `BeamSearch` and `GreedySearch` operators.

An operator runs the loop and reorders the KV cache. At each step it calls a subgraph for logits.
Its own logits processors are attributes, which a caller could not change, and it cannot sample at
run time. So our subgraph runs the model, applies the processors and, without beams, picks the
token. It then returns made-up logits, in which only a few *candidates* have a real score.

Start with `engine.py`, which also holds the simple case: a bundle that can have no beams.

- `vocabulary.py` adds three tokens, with which the subgraph controls the operator.
- `cache_slots.py` fits the model's state into the caches that an operator carries.
- `candidates.py` converts candidates to logits, and the operator's output back to token ids.
- `beams.py` drives `BeamSearch`, and `beam_scorer.py` makes it end beams as transformers does.
- `beam_search_op.py` and `greedy_search_op.py` build the nodes, with the signatures they require.
"""
