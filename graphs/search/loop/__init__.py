"""The `loop` engine, on a standard ONNX `Loop`."""
