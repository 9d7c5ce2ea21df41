"""The exception that graph code raises at bake time."""


class UnsupportedError(Exception):
    """The model or tokenizer uses a feature that no graph implements. The message names it."""

    def __init__(self, feature: str, cure: str = "use a checkpoint without it") -> None:
        super().__init__(feature)
        self.cure = cure
