"""The file formats that `run` and `verify` read, and that `run` writes."""
