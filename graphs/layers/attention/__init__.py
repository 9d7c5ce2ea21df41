"""Attention, from a block's queries, keys and values to its result.

`Layers.attention` is the one entry point. It projects the hidden states, applies the rotary
embedding, and hands the result to a *context*, which knows what keys the tokens can see. Each block
computes its masks and indices anew, but the tracer shares equal nodes, so a graph has them once.

- `context` has the interface, and the masks and biases that follow from a block's description.
- `packed` is the context of an encoder, which sees whole texts. `distances` adds DeBERTa's terms.
- `whole` is that of an encoder of speech, whose windows all have one length.
- `prompt` is that of a chunk of a prompt, which has many queries and extends a cache.
- `step` is that of a step of a decoder-only model, and `layout` arranges its few queries.
- `encoder_decoder` is that of a step of a model with an encoder, and has its cross-attention too.
- `quantized_keys` is that cross-attention at 8 bits, for the many keys of a window of speech.
- `drafting` is that of a decoder alone that only drafts, and so may be less exact.
- `operators` has the standard and the fused form of what the contexts compute.
"""
