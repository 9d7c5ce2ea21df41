"""graphs/layers/quantization"""
