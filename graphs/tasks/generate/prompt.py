"""From the caller's texts to the ids that the model reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import concat, full, minimum, pad, table, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.tasks.generate.template import Chat, prefixed
from onnxbake.graphs.text.io import Texts, group_size, row_count
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Tokenizer


@dataclass(frozen=True)
class Prompter:
    """A conversation spells out its special tokens, so with a `chat` the tokenizer adds none."""

    tokenizer: Tokenizer
    prefix: str
    chat: Chat | None
    opening: Sequence[int]
    closing: Sequence[int]
    """The template's own tokens, before and after the caller's."""

    cuts_from_left: bool

    def __call__(self, texts: Texts, templated: Array, max_length: Array) -> tuple[Array, Array]:
        """Returns the ids [rows, length], padded with -1, and which rows were cut."""
        count = row_count(texts, "text")

        def group(rows: slice) -> tuple[Array, Array]:
            messages = prefixed(texts.read(rows), self.prefix, templated)
            if self.chat is not None:
                conversations, typed = self.chat.wrap(messages, templated)
                ids = self.tokenizer.encode(conversations, "text", plain=typed)
                return self._cut(ids, count, templated, max_length, added=0)
            ids, added = self.tokenizer.encode(messages, "text"), self.tokenizer.special_count
            ids, was_cut = self._cut(ids, count, templated, max_length, added)
            return self.tokenizer.add_special_tokens(ids), was_cut

        nothing = full([0, 0], NO_TOKEN), full([0], False)
        return in_groups(count, group_size(texts), group, nothing)

    def _cut(
        self, ids: Array, count: Array, templated: Array, max_length: Array, added: int
    ) -> tuple[Array, Array]:
        """Only the caller's tokens are cut. They start where a row leaves the `opening`."""
        opening = pad(table(self.opening), 0, ids.size(1), NO_TOKEN)[: ids.size(1)]
        closing = table(self.closing)[: where(templated, len(self.closing), 0)]
        is_token = ids != NO_TOKEN
        is_rest = is_token & (((ids != opening).cumsum(1) > 0) | ~templated)
        fixed, rest = (is_token & ~is_rest).sum(1) + added, is_rest.sum(1)
        room = max_length - fixed
        message = "max_input_length must leave room for the template and the special tokens"
        room = require(room, (room >= minimum(rest, closing.size())).all(), message)
        room = after(room, _within_limits((fixed + minimum(rest, room)).max(), count))

        place, was_cut = is_rest.cumsum(1, exclusive=True), rest > room
        if self.cuts_from_left:
            fits = place >= (rest - room)[:, None]
        else:  # A row that is cut gets its closing back.
            fits = place < where(was_cut, room - closing.size(), room)[:, None]
        closings = where(was_cut[:, None] & (not self.cuts_from_left), closing[None], NO_TOKEN)
        ids = concat([where(fits | ~is_rest, ids, NO_TOKEN), closings], axis=1)
        return compact(ids, ids != NO_TOKEN, NO_TOKEN), was_cut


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
