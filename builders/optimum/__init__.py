"""Bakes a model from Optimum's ONNX export of it, rather than from a family's description.

This package finds and reads an export's files, and `graphs.models.exported` puts their graphs into
a bundle. The modules, in the order of a bake:

- `exporter` has Optimum export a checkpoint that has no family. Only it needs Optimum itself.
- `architectures` lists the models for which that works.
- `variants` chooses which of a folder's ONNX files to read.
- `source` turns those files into a `Model`. Start reading there.
- `reader` reads and checks one file, and has `operators` convert it to the bundle's opset.
"""
