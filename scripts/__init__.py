"""The `onnxbake` command.

Start with `cli`, which dispatches to a module of `commands`. The `run` command reads its texts with
`rows`, runs them with `batching` and writes them with `results`; the file formats are in `records`.
`snippets` has the calls that `inspect` prints, and `reference_tables` prints the tables of the docs
that come from the code.
"""
