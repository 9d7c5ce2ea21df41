"""One module for each subcommand of `onnxbake`. Start with `build`.

Each has `add_arguments(parser)`, and `execute(options)`, which returns the exit status. A module's
docstring is the command's help text.
"""
