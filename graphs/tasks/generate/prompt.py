"""Turns the caller's texts into the ids that the model reads: template, tokenize, truncate."""

from collections.abc import Sequence
from dataclasses import dataclass

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond, in_groups
from onnxbake.graphs.core.functions import (
    arange,
    concat,
    full,
    maximum,
    minimum,
    pad,
    table,
    take_along,
    where,
)
from onnxbake.graphs.tasks.generate.chat.conversation import Conversation
from onnxbake.graphs.tasks.generate.chat.messages import read_messages
from onnxbake.graphs.tasks.generate.chat.template import USER, CompiledTemplate
from onnxbake.graphs.tasks.generate.chat.writing import write
from onnxbake.graphs.text import utf8
from onnxbake.graphs.text.io import Texts, group_size
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.protocol import NO_TOKEN, Tokenizer

_CURE = "lower max_input_length, or bake with a higher --input-limit"


@dataclass(frozen=True)
class Prompter:
    """Builds the prompts of a call.

    A chat template spells out its own special tokens, so with one the tokenizer adds none.
    """

    tokenizer: Tokenizer
    prefix: str
    template: CompiledTemplate | None
    opening: Sequence[int]
    closing: Sequence[int]
    """The tokens that the prefix and the template put before a lone text, and after it."""

    truncates_left: bool
    """Whether the tokenizer's `truncation_side` is "left"."""

    input_limit: int
    """The most tokens in a prompt. A longer one is refused, unless it is truncated."""

    takes_role: bool = False
    """Whether the template is compiled for whole conversations, as by `--with messages`."""

    @property
    def takes_tools(self) -> bool:
        """Whether the template is compiled for tools too, as by `--with tools`."""
        return bool(self.template and self.template.tools)

    def __call__(
        self,
        texts: Texts,
        role: Array | None,
        tools: Array | None,
        templated: Array,
        max_length: Array,
        is_read: Array,
    ) -> tuple[Array, Array]:
        """Return the ids [prompts, length], padded with -1, and which prompts were truncated.

        `role` and `tools` are those inputs, if the bundle has them. `templated` is the caller's
        `apply_template`. Unless the model will read them, as `is_read` says, prompts may be longer.
        """
        count, roles, conversation = texts.count, table([USER]), None
        if self.template and role is not None:
            conversation = Conversation(self.template, role, tools, texts.count, templated)
            count, roles = count // conversation.roles.size(), conversation.roles

        def encode_plain(prompts: slice) -> tuple[Array, Array]:
            prefix = constant(utf8.as_rows([self.prefix]))
            rows = texts.read(prompts)
            if self.prefix:
                rows = utf8.prefixed(rows, prefix[:, : where(templated, prefix.size(1), 0)])
            room = max_length - self.tokenizer.special_count
            ids, truncated = self._truncate(self.tokenizer.encode(rows, "text"), templated, room)
            ids = self.tokenizer.add_special_tokens(ids)
            return self._within_limits(ids, count, is_read), truncated

        def encode_chat(prompts: slice) -> tuple[Array, Array]:
            assert self.template and isinstance(self.tokenizer, GraphTokenizer)
            messages = read_messages(texts, prompts, roles, self.prefix, templated)
            if conversation:
                left, limit = self.truncates_left, self.input_limit
                ids, was_too_long = conversation.encode(self.tokenizer, messages, max_length, left)
                message = f"a conversation must have at most {limit} tokens: {_CURE}"
                is_limited = conversation.is_given & is_read
                ids = require(ids, (ids.size(1) <= limit) | ~is_limited, message)
            else:
                places = table(self.template.indices([USER]))
                written = write(self.template, messages, places, templated)
                ids = self.tokenizer.encode(written.rows, "text", written.is_message)
            ids, truncated = self._truncate(ids, templated, max_length)
            truncated = truncated | was_too_long if conversation else truncated
            return self._within_limits(ids, count, is_read), truncated

        encode = encode_chat if self.template else encode_plain
        return in_groups(count, group_size(texts), encode, (full([0, 0], 0), full([0], False)))

    def _truncate(self, ids: Array, templated: Array, max_length: Array) -> tuple[Array, Array]:
        """Cut lone texts to `max_length`, but spare the template. Also returns which were cut."""
        is_token = ids != NO_TOKEN
        lengths = is_token.sum(1)

        def cut() -> Array:
            # The caller's text starts where its row first differs from `opening`.
            opening = pad(table(self.opening), 0, ids.size(1), NO_TOKEN)[: ids.size(1)]
            text_starts = (((ids != opening).cumsum(1) == 0) & is_token & templated).sum(1)
            closing = table(self.closing)[: where(templated, len(self.closing), 0)]
            has_room = minimum(lengths, text_starts + closing.size()) <= max_length
            message = "max_input_length must leave room for the template and the special tokens"
            width = require(max_length, has_room.all(), message)
            excess = maximum(lengths - width, 0)[:, None]
            if self.truncates_left:
                skipped = where(arange(width) >= text_starts[:, None], excess, 0)
                return take_along(ids, arange(width) + skipped, axis=1)
            closed = [ids[:, : width - closing.size()], closing.expand(ids.size(0), 1)]
            return where(excess > 0, concat(closed, axis=1), ids[:, :width])

        return cond(ids.size(1) > max_length, cut, lambda: ids), lengths > max_length

    def _within_limits(self, ids: Array, count: Array, is_read: Array) -> Array:
        """Check the width of `ids`. All `count` prompts are padded to it, so it decides memory."""
        most = limits.COUNTED_TOKENS
        message = f"rows x input tokens must be at most {most} to be counted: split the batch"
        ids = require(ids, (count * ids.size(1) <= most) | is_read, message)
        limit, length = self.input_limit, where(is_read, ids.size(1), 0)
        message = f"a text must have at most {limit} tokens: {_CURE}"
        length = require(length, length <= limit, message)
        tokens, batch_limit = count * length, max(limits.BATCH_TOKENS, limit)
        message = (
            f"rows x input tokens must be at most {batch_limit}, and that x input tokens at most"
            f" {limit**2}: split the batch, or lower max_input_length"
        )
        return require(ids, (tokens <= batch_limit) & (tokens * length <= limit**2), message)
