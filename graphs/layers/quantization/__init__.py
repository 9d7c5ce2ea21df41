"""Quantized weights, and the matmuls and embedding lookups that run on them.

A quantized tensor is stored as small integers, called codes, with a float scale and sometimes a
zero point: `value = (code - zero_point) * scale`. Weights are quantized once, when the bundle is
baked, and with no calibration data. Activations are quantized at run time. No two tokens share an
activation scale, so the result for a text does not depend on the other texts in its batch.

There are four quantized matmuls. A portable bundle uses the standard ones, and any other bundle
uses ONNX Runtime's fused operators:

    matmul          operator              weight scales             before quantizing
    standard int8   MatMulInteger         per output                rotate
    fused int8      MatMulIntegerToFloat  per output                rotate
    standard int4   MatMulInteger         per output; a step and    equalize, then rotate
                                          an offset per block
    fused int4      MatMulNBits           per block of 32 inputs    equalize

To rotate is to multiply both operands by a Hadamard matrix, which spreads outliers over a block.
To equalize is to scale each input channel of the weight, and the activations by the inverse.
Neither changes the exact result of the matmul, and both make the quantization error smaller.

Read the modules in this order:

- `precision` says how many bits each kind of weight gets under each `--precision`.
- `quantize` is the NumPy code that rotates, equalizes and quantizes a weight at bake time.
- `folding` moves some of the equalizing and rotating into the weights of earlier layers.
- `matmul` builds the matmuls from standard ONNX operators.
- `fused_matmul` replaces parts of those with ONNX Runtime's operators.
- `embedding` looks up rows of a table, which may be the output layer's int8 matrix.

docs/quantization.md has the measured quality of each precision.
"""
