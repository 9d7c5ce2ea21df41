"""NumPy-style tracing on top of onnxscript's GraphBuilder."""
