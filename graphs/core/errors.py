"""The exception that graph code raises at bake time."""


class UnsupportedError(Exception):
    """The model or tokenizer uses a feature that no graph implements. The message names it."""
