"""From the caller's texts to the ids that the model reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import concat, full, minimum, pad, table, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.edges import Texts, group_size, row_count
from onnxbake.graphs.tokenizer.seam import NO_TOKEN, Tokenizer


@dataclass(frozen=True)
class Prompter:
    tokenizer: Tokenizer
    prefix: str
    prefix_ids: Sequence[int]
    """The tokens of the prefix alone."""

    cuts_from_left: bool

    def __call__(self, texts: Texts, templated: Array, max_length: Array) -> tuple[Array, Array]:
        """Returns the ids [rows, length], padded with -1, and which rows were cut."""
        count = row_count(texts, "text")

        def group(rows: slice) -> tuple[Array, Array]:
            return self._encode(texts.read(rows), count, templated, max_length)

        nothing = full([0, 0], NO_TOKEN), full([0], False)
        return in_groups(count, group_size(texts), group, nothing)

    def _encode(
        self, rows: Array, count: Array, templated: Array, max_length: Array
    ) -> tuple[Array, Array]:
        prefix = constant(utf8.as_rows([self.prefix]))
        prefix = prefix[:, : where(templated, prefix.size(1), 0)]
        rows = concat([prefix.expand(rows.size(0), prefix.size(1)), rows], axis=1)
        ids = self.tokenizer.encode(rows, "text")

        # Only the caller's tokens are cut. They start where a row leaves the prefix's own tokens.
        of_prefix = pad(table(self.prefix_ids), 0, ids.size(1), NO_TOKEN)[: ids.size(1)]
        is_token = ids != NO_TOKEN
        is_own = is_token & (((ids != of_prefix).cumsum(1) > 0) | ~templated)
        fixed = (is_token & ~is_own).sum(1) + self.tokenizer.special_count
        message = "max_input_length must leave room for the template and the special tokens"
        room = require(max_length - fixed, (fixed <= max_length).all(), message)
        own = is_own.sum(1)
        length = (fixed + minimum(own, room)).max()
        room = after(room, _within_limits(length, count))

        place = is_own.cumsum(1, exclusive=True)
        fits = place >= (own - room)[:, None] if self.cuts_from_left else place < room[:, None]
        ids = compact(ids, is_token & (fits | ~is_own), NO_TOKEN)
        return self.tokenizer.add_special_tokens(ids), own > room


def _within_limits(length: Array, rows: Array) -> Array:
    """A batch is padded to its longest text, so that one decides its memory."""
    message = f"a text must have at most {limits.INPUT_TOKENS} tokens: lower max_input_length"
    length = require(length, length <= limits.INPUT_TOKENS, message)
    tokens = rows * length
    fits = (tokens <= limits.BATCH_TOKENS) & (tokens * length <= limits.INPUT_TOKENS**2)
    message = (
        f"rows x input tokens must be at most {limits.BATCH_TOKENS}, and that x input tokens at"
        f" most {limits.INPUT_TOKENS**2}: split the batch, or lower max_input_length"
    )
    return require(length, fits, message)
