"""What a task needs from a tokenizer."""

from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.tokenizer.stream import Spans

NO_TOKEN = -1
"""Pads rows of ids."""


class Encoding(NamedTuple):
    """The tokens of some texts, before special tokens are added. All are [rows, length]."""

    ids: Array
    starts: Array
    ends: Array
    """The range of the text that each token came from, in code points."""

    words: Array
    """The number of each token's word in its text, as the pre-tokenizer cuts it."""


class Tokenizer(Protocol):
    @property
    def special_count(self) -> int:
        """How many tokens `add_special_tokens` adds."""

    def encode(self, rows: Array, name: str, plain: Spans | None = None) -> Array:
        """Padded UTF-8 rows as ids, without special tokens. Errors call the rows `name`.

        `plain` is a range of each row, in code points, in which a special token is only text.
        """

    def add_special_tokens(self, ids: Array) -> Array: ...

    def decode(self, ids: Array) -> Array:
        """Rows of ids as padded UTF-8, without special tokens or ids that have no token."""
