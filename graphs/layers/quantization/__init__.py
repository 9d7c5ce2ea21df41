"""Quantized weights, and the matmuls and embedding lookups that run on them.

A quantized tensor is stored as small integers, called codes, with a float scale and sometimes a
zero point: `value = (code - zero_point) * scale`. Weights are quantized once, when the bundle is
baked. Activations are quantized at run time. No token's scale depends on another token, so the
result for a text does not depend on the other texts in its batch.

There are four quantized matmuls. A portable bundle uses the standard ones, and any other bundle
uses ONNX Runtime's fused operators:

    matmul          operator              weight scales
    standard int8   MatMulInteger         per output
    fused int8      MatMulIntegerToFloat  per output
    standard int4   MatMulInteger         per output; a step and an offset per block
    fused int4      MatMulNBits           per block of up to 256 inputs

Both operands are first rotated: they are multiplied by a Hadamard matrix, which spreads outliers
over a block. Some are also equalized: each input channel of the weight is scaled, and the
activations by the inverse. Neither changes the exact result, and both make the error smaller.

Read the modules in this order:

- `precision` says how many bits each kind of weight gets under each `--precision`.
- `feedback` rounds weights to suit the inputs that `builders.calibration` has measured.
- `quantize` rotates and equalizes a weight, and quantizes it to int8. `int4` does so to 4 bits.
- `folding` moves some of the equalizing and rotating into the weights of earlier layers.
- `fixed_scales` gives all tokens one scale, where an encoder's measured inputs allow that.
- `matmul` builds the matmuls from standard ONNX operators.
- `fused_matmul` replaces parts of those with ONNX Runtime's operators.
- `embedding` looks up rows of a table, which may be the output layer's int8 matrix.
- `planes` is such a table for `MatMulNBits`.

docs/speed.md has the measured quality of each precision.
"""
