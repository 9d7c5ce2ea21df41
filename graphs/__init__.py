"""The code that builds a bundle's ONNX graph. It reads no files and does not import transformers.

Start with `core`, whose `Array` all other modules are written in, and then follow one task down
from `tasks`. Each entry of this list imports only from those above it:

- `core` traces NumPy-style Python into ONNX nodes, and `limits` has a bundle's size limits.
- `text` converts between strings and UTF-8, and `parameters` declares the run-time parameters.
- `arguments` turns those parameters into graph inputs, with their defaults and checks.
- `tokenizer` compiles a Hugging Face tokenizer to ONNX operators, and `audio` computes the
  features of a recording.
- `description` has the dataclasses that say what a transformer is made of, and `model` has the
  interface through which a search runs a model.
- `layers` builds linear layers, norms and attention, and quantizes their weights.
- `models` implements that interface, for a description and for an Optimum export.
- `search` has greedy search, sampling and beam search.
- `tasks` joins these pieces into the whole graph of each task.
"""
