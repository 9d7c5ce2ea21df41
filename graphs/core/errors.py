"""The one error that graph pieces raise while a graph is built."""


class UnsupportedError(Exception):
    """A feature of the source has no graph. The message names the feature."""
