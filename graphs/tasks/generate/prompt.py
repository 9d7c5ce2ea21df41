"""Turns the caller's texts into the ids that the model reads: template, tokenize, truncate."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.checks import after, require
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import concat, full, minimum, pad, table, where
from onnxbake.graphs.core.ragged import compact
from onnxbake.graphs.tasks.generate.conversation import ConversationPrompter
from onnxbake.graphs.tasks.generate.template import Chat, prefixed
from onnxbake.graphs.text.io import Texts, group_size, row_count
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Tokenizer

TOO_LONG_CURE = "lower max_input_length, or bake with a higher --input-limit"


@dataclass(frozen=True)
class Prompter:
    """Builds the prompts of a call.

    A chat template spells out its own special tokens, so with a `chat` the tokenizer adds none.
    """

    tokenizer: Tokenizer
    prefix: str
    chat: Chat | None
    opening: Sequence[int]
    closing: Sequence[int]
    """The tokens of the prefix and template that come before the caller's text, and after it."""

    truncates_left: bool
    """Whether the tokenizer's `truncation_side` is "left"."""

    input_limit: int
    """The most tokens in a prompt. A longer one is refused, unless it is truncated."""

    conversations: ConversationPrompter | None = None
    """What builds the prompt of a call that gives `role`. Only `--with messages` has it."""

    def __call__(self, texts: Texts, templated: Array, max_length: Array) -> tuple[Array, Array]:
        """Return the ids [rows, length], padded with -1, and which rows were truncated.

        `templated` is the caller's `apply_template`.
        """
        count = row_count(texts, "text")

        def encode_group(rows: slice) -> tuple[Array, Array]:
            messages = prefixed(texts.read(rows), self.prefix, templated)
            if self.chat is not None:
                conversations, is_message = self.chat.wrap(messages, templated)
                ids = self.tokenizer.encode(conversations, "text", plain=is_message)
                return self._truncate(ids, count, templated, max_length, added=0)
            ids = self.tokenizer.encode(messages, "text")
            added = self.tokenizer.special_count
            ids, truncated = self._truncate(ids, count, templated, max_length, added)
            return self.tokenizer.add_special_tokens(ids), truncated

        no_rows = full([0, 0], NO_TOKEN), full([0], False)
        return in_groups(count, group_size(texts), encode_group, no_rows)

    def _truncate(
        self, ids: Array, count: Array, templated: Array, max_length: Array, added: int
    ) -> tuple[Array, Array]:
        """Shorten rows to `max_length`, and keep the template whole. Also returns which were cut.

        The user's tokens start where a row first differs from `opening`, and their count here
        includes the `closing`. `added` is the number of special tokens that are yet to be added,
        and `count` the number of rows in the whole batch.
        """
        opening = pad(table(self.opening), 0, ids.size(1), NO_TOKEN)[: ids.size(1)]
        closing = table(self.closing)[: where(templated, len(self.closing), 0)]
        is_token = ids != NO_TOKEN
        is_user_token = is_token & (((ids != opening).cumsum(1) > 0) | ~templated)
        fixed_count = (is_token & ~is_user_token).sum(1) + added
        user_count = is_user_token.sum(1)
        room = max_length - fixed_count
        message = "max_input_length must leave room for the template and the special tokens"
        room = require(room, (room >= minimum(user_count, closing.size())).all(), message)
        longest = (fixed_count + minimum(user_count, room)).max()
        room = after(room, _require_within_limits(longest, count, self.input_limit))

        user_position = is_user_token.cumsum(1, exclusive=True)
        truncated = user_count > room
        if self.truncates_left:
            fits = user_position >= (user_count - room)[:, None]
        else:  # Truncation removes the template's closing tokens, so leave room to add them again.
            fits = user_position < where(truncated, room - closing.size(), room)[:, None]
        closings = where(truncated[:, None] & (not self.truncates_left), closing[None], NO_TOKEN)
        ids = concat([where(fits | ~is_user_token, ids, NO_TOKEN), closings], axis=1)
        return compact(ids, ids != NO_TOKEN, NO_TOKEN), truncated


def _require_within_limits(length: Array, rows: Array, limit: int) -> Array:
    """Check the `length` of the longest text. A batch is padded to that, so it decides memory."""
    message = f"a text must have at most {limit} tokens: {TOO_LONG_CURE}"
    length = require(length, length <= limit, message)
    tokens, batch_limit = rows * length, max(limits.BATCH_TOKENS, limit)
    fits = (tokens <= batch_limit) & (tokens * length <= limit**2)
    message = (
        f"rows x input tokens must be at most {batch_limit}, and that x input tokens at most"
        f" {limit**2}: split the batch, or lower max_input_length"
    )
    return require(length, fits, message)
