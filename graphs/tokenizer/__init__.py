"""A compiler from a `tokenizers` description to numeric ONNX operators."""
