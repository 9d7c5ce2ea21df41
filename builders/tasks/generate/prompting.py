"""Builds the `Prompter`, which puts the prefix and the chat template around each text."""

import copy
from collections.abc import Collection
from dataclasses import replace

from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.chat import source_chat
from onnxbake.builders.tasks.generate.chat_check import check_chat, common_start
from onnxbake.builders.tasks.generate.chat_compiler import compile_conversations
from onnxbake.builders.tasks.generate.chat_tools import compile_tools
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.chat.tools import tool_markers
from onnxbake.builders.tokenizers.check import TEXTS
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.graphs.tasks.generate.chat.template import USER, CompiledTemplate
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.protocol import Tokenizer

_WORDS = ("a", "The", "7")


def prompter_for(
    source: SourceTokenizer,
    tokenizer: Tokenizer,
    prefix: str,
    template: CompiledTemplate | None,
    options: Options,
    input_limit: int,
) -> Prompter:
    """Return a prompter, which is checked against `apply_chat_template` if it has a `template`."""

    def encode(text: str) -> list[int]:
        prompt = template.render([USER], [prefix + text]) if template else prefix + text
        return source.encode(prompt, special_tokens=False)

    # Truncation spares the tokens at either end that stay the same whatever the text is.
    opening = common_start([encode(word) for word in (*_WORDS, "")])
    closing = common_start([encode(word)[::-1] for word in _WORDS])[::-1] if template else []
    prompter = Prompter(
        tokenizer, prefix, template, opening, closing, source.truncates_left, input_limit
    )
    if template is None:
        return prompter
    chat: SourceChat = source_chat(source, options)
    if "messages" in options.feature_names:
        options.report("Compiling and checking the chat template")
        template = compile_conversations(chat, template)
        prompter = replace(prompter, template=template, takes_role=True)
    specials = [it for it in source.reference.all_special_tokens if it != source.fill_token][:4]
    if "tools" in options.feature_names:
        chat, template = compile_tools(chat, template)
        markers = [token.content for token in tool_markers(source.reference).values()]
        prompter = replace(prompter, template=template, tokenizer=_guarding(tokenizer, markers))
        specials += markers[:8]
    check_chat(prompter, chat, [*TEXTS, *(f"a {token} b" for token in specials)])
    return prompter


def _guarding(tokenizer: Tokenizer, markers: Collection[str]) -> Tokenizer:
    """Return a copy in which these added tokens stay text in a message, as special ones do."""
    assert isinstance(tokenizer, GraphTokenizer)
    tokens = [
        token | {"special": token["special"] or token["content"] in markers}
        for token in tokenizer.description["added_tokens"]
    ]
    guarding = copy.copy(tokenizer)
    guarding.description = {**tokenizer.description, "added_tokens": tokens}
    return guarding
