"""Makes, at bake time, the changes that ONNX Runtime's optimizers would make at every load.

Each of the runtime's optimizers that changes anything has the whole model checked and its shapes
inferred again, and then all optimizers of its level run once more. A graph in which they find
nothing to do loads in about two thirds of the time. No change here alters a bit of any result.

The passes of onnx-ir and onnxscript do not serve: they share no nodes within subgraphs, and fold
weights, which a bake must not hold in memory. Start with `simplify`.

- `simplify` visits each node once, and applies the other three.
- `rules` removes nodes that do nothing, and joins two nodes into one.
- `folding` computes the nodes that read only constants.
- `constants` stores each constant once.
"""
