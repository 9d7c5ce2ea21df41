"""Dataclasses that describe a model's architecture and weights, without any ONNX nodes.

They separate checkpoints from graphs: `builders.families` fills them in from a checkpoint, and
`graphs.models.transformer` builds nodes from them. Read `transformer` upwards from its class
`Transformer`.
"""
