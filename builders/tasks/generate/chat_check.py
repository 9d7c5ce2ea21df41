"""Runs a `Prompter` in a graph of its own, and compares its ids with `apply_chat_template`'s."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from onnxbake import tensors
from onnxbake.builders.tasks.generate.chat import NO_CHAT, render
from onnxbake.builders.tasks.generate.chat_compiler import NO_MESSAGES, render_conversation
from onnxbake.builders.tasks.generate.chat_samples import ChatSample, samples
from onnxbake.builders.tasks.generate.chat_tool_forms import NO_TOOLS
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.chat.tools import as_messages
from onnxbake.builders.tokenizers.check import Difference
from onnxbake.errors import BakeError
from onnxbake.graphs.core.array import INT64, UINT8
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.tasks.generate.chat.conversation import SPECIAL_CASE, UNKNOWN_ORDER
from onnxbake.graphs.tasks.generate.chat.template import RESULT, USER
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.text.io import text_input
from onnxbake.opening.session import failed_check, load

_NO_LIMIT = 2**26
"""No model runs here, and its limits would refuse a batch of texts in a long template."""


class PromptSession:
    """A session whose graph holds only a prompter."""

    def __init__(self, prompter: Prompter) -> None:
        self._prompter = prompter
        with model_graph("probe") as graph:
            role = add_input("role", INT64, ["rows"], "") if prompter.takes_role else None
            tools = add_input("tools", UINT8, ["n", "width"], "") if prompter.takes_tools else None
            inputs = text_input("text", "bytes", ""), role, tools, scalar(True), scalar(_NO_LIMIT)
            ids, _ = replace(prompter, input_limit=_NO_LIMIT)(*inputs, is_read=scalar(True))
            add_output("ids", ids, ["batch", "length"], "")
        self._session = load(to_proto(graph).SerializeToString(), threads=1)

    def run(self, sample: ChatSample) -> list[list[int]]:
        """Return the ids of each prompt, or no prompts if the graph has no markup for them."""
        feeds = {"text_utf8": tensors.to_utf8("text", sample.texts)}
        if self._prompter.takes_role:
            feeds["role"] = np.array(sample.roles, np.int64)
        if self._prompter.takes_tools:
            feeds["tools"] = tensors.to_utf8("tools", sample.tools)
        try:
            (rows,) = self._session.run(None, feeds)
        except Exception as error:
            if any(it in str(failed_check(error)) for it in (SPECIAL_CASE, UNKNOWN_ORDER)):
                return []
            raise
        return [tensors.from_ids(row) for row in rows]


def check_chat(prompter: Prompter, chat: SourceChat, texts: Sequence[str]) -> None:
    """Refuse a prompter that differs from the template on `texts`, alone or in conversations."""
    session = PromptSession(prompter)
    for text, found in zip(texts, session.run(ChatSample([], texts)), strict=True):
        render(chat, prompter.prefix + text)  # Raises a clear error if the template fails.
        if found != (expected := chat.encode(prompter.prefix + text)):
            same = len(common_start([found, expected]))
            difference = Difference(text, found[same:], expected[same:])
            problem = f"the chat template changes a message (after {same} tokens, {difference})"
            raise BakeError(f"{problem}, which a bundle cannot: {NO_CHAT}")
    if not (prompter.template and prompter.takes_role):
        return
    for sample in samples(prompter.template, texts):
        for found in session.run(sample):
            _compare(found, sample, chat, prompter.prefix)


def _compare(found: list[int], sample: ChatSample, chat: SourceChat, prefix: str) -> None:
    """Refuse the template unless it gives the ids that were `found` for this conversation."""
    roles, texts, tools = sample
    texts = [prefix * (role == USER) + text for role, text in zip(roles, texts, strict=True)]
    cure = NO_TOOLS if tools or RESULT in roles else NO_MESSAGES
    if tools:
        chat = replace(chat, tools=list(map(json.loads, tools)))
    render_conversation(chat, roles, texts, cure)  # Raises a clear error if the template fails.
    if found != (expected := chat.encode(messages := as_messages(roles, texts))):
        same = len(common_start([found, expected]))
        ours, theirs = (chat.tokenizer.decode(ids[same : same + 12]) for ids in (found, expected))
        problem = (
            f"the chat template gives other tokens than a bundle would ({theirs!a} for {ours!a})"
        )
        problem += f" for {messages!a}"
        raise BakeError(f"{problem:.500}: {cure}")


def common_start(rows: Sequence[list[int]]) -> list[int]:
    """Return the longest run of tokens that all the rows start with."""
    columns = zip(*rows, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
