"""The `contrib` engine, on ONNX Runtime's `BeamSearch` and `GreedySearch` operators."""
