"""How a model writes its calls of tools, as a bake reads that off the chat template."""

from collections.abc import Sequence
from typing import NamedTuple


class CallSyntax(NamedTuple):
    """The text around the names and the arguments, which are JSON objects. A turn with calls is:

        [text after_text] opening NAME before_arguments ARGUMENTS
            (separator NAME before_arguments ARGUMENTS)* closing

    Each field spells out the added tokens in it, such as `<tool_call>`.
    """

    opening: str
    before_arguments: str
    separator: str | None
    """None if the template takes only one call in a turn."""

    closing: str
    after_text: str | None
    """None if the template keeps no text beside the calls."""

    def write(self, text: str, calls: Sequence[tuple[str, str]]) -> str:
        """Return the turn that has this text, and calls with these names and arguments."""
        start = text + self.after_text if text and self.after_text is not None else ""
        written = (name + self.before_arguments + arguments for name, arguments in calls)
        return start + self.opening + (self.separator or "").join(written) + self.closing
