"""Tests of the `onnxbake` command."""
