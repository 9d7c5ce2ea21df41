"""Tests on emulated ARM processors, whose kernels in ONNX Runtime are not those of x86.

`make test-arm` runs them. Emulation is slow, so pytest, the bakes and the wrapper run natively,
and only ONNX Runtime's sessions are emulated. Start with `machine`.
"""
