"""The layers that a transformer is built from.

Only this package decides which ONNX operators a layer becomes, and at what precision its weights
are stored. Start with `standard`.

- `standard` has `Layers`: linear layers, norms, feed-forwards and attention, on `ai.onnx`
  operators.
- `fused` overrides some of those with ONNX Runtime's fused operators, and `choice` picks one of
  the two classes for a bake.
- `quantization` has the int8 and int4 matmuls and embeddings.
- `initializers` turns a `Weight` into initializers that are read only when the file is saved.
- `head` is the output layer, which computes the logits.
- `attention` has the masks, the caches and the operators behind `Layers.attention`.
- `recurrent` has the mixers that take its place in some blocks, and keep a state of a fixed size.
"""
