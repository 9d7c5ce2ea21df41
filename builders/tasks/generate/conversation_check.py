"""Comparing a compiled chat template with `apply_chat_template`, on whole conversations."""

import random
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from onnxbake import tensors
from onnxbake.builders.tasks.generate.layout import (
    NO_MESSAGES,
    alternating,
    as_messages,
)
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.tasks.generate.conversation import ConversationPrompter
from onnxbake.graphs.tasks.generate.layout import ASSISTANT, ROLES, SYSTEM, USER, Layout
from onnxbake.graphs.tasks.generate.messages import SPECIAL_CASE
from onnxbake.graphs.text.io import text_input
from onnxbake.session import failed_check, load

_SAMPLES = 60


def check_conversations(
    prompter: ConversationPrompter, chat: SourceChat, texts: Sequence[str]
) -> None:
    """Refuse a prompter that differs from the template on conversations made of these texts."""
    _check_longest(prompter.layout, chat)
    _check_ids(prompter, chat, texts)
    for guard in prompter.layout.guards:
        if guard.role == ASSISTANT:  # The model writes these messages, and not the caller.
            answer = f"an answer that {guard.test} {guard.text and repr(guard.text)}".rstrip()
            problem = f"the chat template has a special case for {answer}, which a bundle refuses"
            warnings.warn(f"{problem}: edit such an answer before the next turn", stacklevel=2)


def _check_longest(layout: Layout, chat: SourceChat) -> None:
    """Refuse a template that changes its ways in long conversations, as by keeping ten turns."""
    turns = alternating(limits.ROWS // 2 - 1)
    for roles in filter(layout.takes, (turns, (SYSTEM, *turns))):
        texts = [f"Message {row}" for row in range(len(roles))]
        if _render(chat, roles, texts) != layout.render(roles, texts):
            problem = "the chat template writes a long conversation differently from a short one"
            raise BakeError(f"{problem}, which a bundle cannot: {NO_MESSAGES}")


def _check_ids(prompter: ConversationPrompter, chat: SourceChat, contents: Sequence[str]) -> None:
    """Run the prompter in a graph of its own, and compare its ids with `apply_chat_template`'s."""
    with model_graph("probe") as graph:
        inputs = text_input("text", "bytes", ""), add_input("role", INT64, ["rows"], "")
        ids, _ = prompter(*inputs, scalar(limits.TEXT_BYTES))
        add_output("ids", ids, ["batch", "length"], "")
    session = load(to_proto(graph).SerializeToString(), threads=1)
    for roles, texts in _samples(prompter.layout, contents):
        feeds = {"text_utf8": tensors.to_utf8("text", texts), "role": np.array(roles, np.int64)}
        try:
            (found,) = session.run(None, feeds)
        except Exception as error:
            if SPECIAL_CASE in str(failed_check(error)):  # A named refusal is no difference.
                continue
            raise
        texts = [prompter.prefix * (r == USER) + text for r, text in zip(roles, texts, strict=True)]
        _render(chat, roles, texts)  # Raises a clear error if the template fails.
        if tensors.from_ids(found[0]) != chat.encode(messages := as_messages(roles, texts)):
            problem = f"the chat template gives other tokens than a bundle would for {messages!a}"
            raise BakeError(f"{problem:.500}: {NO_MESSAGES}")


def _samples(layout: Layout, texts: Sequence[str]) -> Iterator[tuple[list[int], list[str]]]:
    """The roles and texts of random conversations, in orders that the layout takes."""
    rng = random.Random(0)

    def text_of(role: int) -> str:
        text = rng.choice(["", " ", "\n"]) + rng.choice(texts)[:40] + rng.choice(["", " ", "\n"])
        if layout.reasoning and rng.random() < (0.5 if role == ASSISTANT else 0.1):
            return rng.choice(texts)[:40] + layout.reasoning.end + text
        return text

    for number in range(_SAMPLES):
        roles = [*[SYSTEM] * (number % 2), *alternating(number % 5)]
        if number % 3 == 0:
            roles.insert(rng.randrange(len(roles)), rng.randrange(len(ROLES)))
        if layout.takes(roles):
            yield roles, [text_of(role) for role in roles]


def _render(chat: SourceChat, roles: Sequence[int], texts: Sequence[str]) -> str:
    try:
        return chat.render(as_messages(roles, texts))
    except Exception as error:  # A template may raise anything.
        problem = f"the chat template fails on {len(roles)} messages ({one_line(error)})"
        raise BakeError(f"{problem}: {NO_MESSAGES}") from error
