"""Writes a finished graph to disk as a bundle. Start with `save`.

- `save` writes the bundle under a temporary name, has it tried out, and moves it into place.
- `onnx_file` serializes a model with only one weight in memory at a time.
- `data_name` names the data file of a bundle over 2 GB, and never takes that of another bundle.
- `safe_files` replaces files in such a way that a failure leaves the old ones intact.
- `metadata` collects what a bundle records about itself.
- `portable` checks that a `--portable` bundle has only standard operators and common types.
"""
