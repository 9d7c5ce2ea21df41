"""The layers that a transformer is built from.

Only this package decides which ONNX operators a layer becomes, and at what precision its weights
are stored. Start with `standard`.

- `standard` has `Layers`: linear layers, norms, rotary embeddings and attention, on `ai.onnx`
  operators.
- `fused` overrides some of those with ONNX Runtime's fused operators, and `choice` picks one of
  the two classes for a bake.
- `quantization` has the int8 and int4 matmuls and embeddings.
- `initializers` turns a `Weight` into initializers that are read only when the file is saved.
- `head` is the output layer, which computes the logits.
- `query_blocks` is self-attention over a whole input, and `after_prompt` is a decoder-only model's
  attention during generation.
"""
