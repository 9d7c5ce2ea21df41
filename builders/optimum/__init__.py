"""Optimum's ONNX exports as a source. Only `exporter` needs Optimum itself."""
