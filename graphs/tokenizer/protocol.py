"""What a task needs from a tokenizer."""

from typing import NamedTuple, Protocol

from onnxbake.graphs.core.array import Array

NO_TOKEN = -1
"""The value that pads rows of ids on the right."""


class Encoding(NamedTuple):
    """The tokens of some texts, before special tokens are added. All are [rows, length]."""

    ids: Array
    starts: Array
    ends: Array
    """The offsets: the range of the text that each token came from, in code points."""

    words: Array
    """The library's `word_ids`: the index of each token's word, as the pre-tokenizer splits."""


class Tokenizer(Protocol):
    """Adds the nodes that turn text into ids, and ids into text, to the graph being traced."""

    @property
    def special_count(self) -> int:
        """How many tokens `add_special_tokens` adds."""

    def encode(self, rows: Array, name: str, plain: Array | None = None) -> Array:
        """Padded UTF-8 [rows, width] as ids [rows, length], without adding special tokens.

        Error messages call the input `name`. `plain` is a mask [rows, width] of the code points in
        which a special token is read as ordinary text, such as the messages of a chat.
        """

    def add_special_tokens(self, ids: Array) -> Array:
        """The ids [rows, length] with the special tokens that go around a single text."""

    def decode(self, ids: Array, unfinished: Array | None = None) -> Array:
        """Ids [rows, length] as padded UTF-8, skipping special tokens and ids without a token.

        If the scalar `unfinished` is true, more tokens will follow. The text then leaves out
        whatever those could still change, so that it is a start of the final text.
        """
