"""Runs a `Prompter` in a graph of its own, and compares its ids with `apply_chat_template`'s."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from onnxbake import tensors
from onnxbake.builders.tasks.generate.chat import NO_CHAT, render
from onnxbake.builders.tasks.generate.chat_compiler import (
    NO_MESSAGES,
    alternating,
    as_messages,
    render_conversation,
)
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.check import Difference
from onnxbake.errors import BakeError
from onnxbake.graphs.core.array import INT64
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.tasks.generate.chat.conversation import SPECIAL_CASE
from onnxbake.graphs.tasks.generate.chat.template import ASSISTANT, ROLES, USER, CompiledTemplate
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.text.io import text_input
from onnxbake.opening.session import failed_check, load

_SAMPLES = 60

_NO_LIMIT = 2**26
"""No model runs here, and its limits would refuse a batch of texts in a long template."""


def check_chat(prompter: Prompter, chat: SourceChat, texts: Sequence[str]) -> None:
    """Refuse a prompter that differs from the template on `texts`, alone or in conversations."""
    with model_graph("probe") as graph:
        role = add_input("role", INT64, ["rows"], "") if prompter.takes_role else None
        inputs = text_input("text", "bytes", ""), role, scalar(True), scalar(_NO_LIMIT)
        ids, _ = replace(prompter, input_limit=_NO_LIMIT)(*inputs)
        add_output("ids", ids, ["batch", "length"], "")
    session = load(to_proto(graph).SerializeToString(), threads=1)

    def run(roles: Sequence[int], texts: Sequence[str]) -> list[list[int]]:
        feeds = {"role": np.array(roles, np.int64)} if prompter.takes_role else {}
        (rows,) = session.run(None, {"text_utf8": tensors.to_utf8("text", texts), **feeds})
        return [tensors.from_ids(row) for row in rows]

    for text, found in zip(texts, run([], texts), strict=True):
        render(chat, prompter.prefix + text)  # Raises a clear error if the template fails.
        if found != (expected := chat.encode(prompter.prefix + text)):
            same = len(common_start([found, expected]))
            difference = Difference(text, found[same:], expected[same:])
            problem = f"the chat template changes a message (after {same} tokens, {difference})"
            raise BakeError(f"{problem}, which a bundle cannot: {NO_CHAT}")
    if not (prompter.template and prompter.takes_role):
        return
    for roles, given in _samples(prompter.template, texts):
        try:
            (found,) = run(roles, given)
        except Exception as error:
            if SPECIAL_CASE in str(failed_check(error)):  # A named refusal is no difference.
                continue
            raise
        given = [prompter.prefix * (r == USER) + text for r, text in zip(roles, given, strict=True)]
        render_conversation(chat, roles, given)  # Raises a clear error if the template fails.
        if found != chat.encode(messages := as_messages(roles, given)):
            problem = f"the chat template gives other tokens than a bundle would for {messages!a}"
            raise BakeError(f"{problem:.500}: {NO_MESSAGES}")


def common_start(rows: Sequence[list[int]]) -> list[int]:
    """Return the longest run of tokens that all the rows start with."""
    columns = zip(*rows, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _samples(
    template: CompiledTemplate, texts: Sequence[str]
) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the roles and texts of random conversations that the template takes."""
    rng = random.Random(0)

    def text_of(role: int) -> str:
        text = rng.choice(["", " ", "\n"]) + rng.choice(texts)[:40] + rng.choice(["", " ", "\n"])
        if template.reasoning and rng.random() < (0.5 if role == ASSISTANT else 0.1):
            return rng.choice(texts)[:40] + template.reasoning.end + text
        return text

    for number in range(_SAMPLES):
        roles = list(alternating(number % 5, has_preamble=number % 2 == 1))
        if number % 3 == 0:
            roles.insert(rng.randrange(len(roles)), rng.randrange(len(ROLES)))
        if template.takes(roles):
            yield roles, [text_of(role) for role in roles]
