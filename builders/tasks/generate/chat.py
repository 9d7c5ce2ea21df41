"""Reads a checkpoint's chat template, and refuses one that cannot be baked for a lone prompt.

A graph cannot run Jinja. So a template may do nothing to a message but trim it, and must write the
same text whatever the message says. `chat_compiler.py` then reduces it to a table, and
`chat_check.py` compares the graph that reads the table with the real template.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.chat_compiler import compile_one_turn
from onnxbake.builders.tasks.values import is_text
from onnxbake.builders.tokenizers.chat.branches import TemplateBranches
from onnxbake.builders.tokenizers.chat.placeholders import any_spaces, any_text
from onnxbake.builders.tokenizers.chat.source import MARK, SourceChat
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError
from onnxbake.builders.tokenizers.chat.variables import check_variables
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, one_line, warn
from onnxbake.graphs.tasks.generate.chat.template import USER, CompiledTemplate, Trim

NO_CHAT = "bake with --no-chat, and render conversations yourself"
"""The cure that every refusal of a template offers."""


def read_chat(source: SourceTokenizer, options: Options) -> CompiledTemplate | None:
    """Return the template, compiled for one turn, or None if the bake has no chat."""
    template = source.reference.chat_template if options.chat else None
    if not template:
        if options.chat and source.checkpoint.tokenizer_source.has("chat_template.json"):
            cause = "the chat template is in chat_template.json, which a tokenizer does not read"
            raise BakeError(f"{cause}: save its text as chat_template.jinja, or {NO_CHAT}")
        if options.system is not None:
            raise BakeError("--system needs a chat template, and this bake has none: use --prefix")
        _refuse_options_without_template(options)
        return None
    if not is_text(options.system or ""):
        raise BakeError(f"--system must be text in valid UTF-8, not {options.system!a}")
    if options.tokenizer != "graph":
        cause = f"--tokenizer {options.tokenizer} cannot keep a typed special token out of a chat"
        raise BakeError(f"{cause}: use --tokenizer graph, or {NO_CHAT}")
    _refuse_unusable(source)
    reference = source_chat(source, options)
    with _naming_failures(options.system):
        check_variables(source.reference, reference.variables)
    if render(reference, MARK).count(MARK) != 1:
        raise BakeError(f"the chat template does not hold the message exactly once: {NO_CHAT}")
    if options.system and MARK not in render(replace(reference, system=MARK), "Hello"):
        raise BakeError("the chat template leaves out a system message: use --prefix, not --system")
    _refuse_reading_the_message(reference)
    if _writes_the_date(reference):
        warn("the chat template holds a date, which will stay today's")
    with _naming_failures(options.system):
        return compile_one_turn(reference)


def chat_metadata(template: CompiledTemplate, options: Options) -> dict[str, Any]:
    """Return what a bundle's metadata says of the text around a lone prompt."""
    markup, end = (template.markup[place] for place in template.places([USER]))
    return {
        "system": options.system,
        "before": markup.before,
        "after": end.before,
        "trims_start": markup.trims_start != Trim.NOTHING,
        "trims_end": markup.trims_end != Trim.NOTHING,
        "lead": markup.gap,  # Released bundles have it under this key.
    }


def source_chat(source: SourceTokenizer, options: Options) -> SourceChat:
    """transformers' rendering of the template, with the system message and variables to bake."""
    return SourceChat(source.reference, options.system, options.template_options or {})


def _refuse_options_without_template(options: Options) -> None:
    given = {
        "--with tools": "tools" in options.feature_names,
        "--with messages": "messages" in options.feature_names,
        "--template-option": bool(options.template_options),
    }
    for flag, is_given in given.items():
        if is_given and not options.chat:
            raise BakeError(f"{flag} needs the chat template: drop it, or drop --no-chat")
        if is_given:
            cure = "drop it, or save a template in the checkpoint as chat_template.jinja"
            raise BakeError(f"{flag} needs a chat template, and this checkpoint has none: {cure}")


def _writes_the_date(reference: SourceChat) -> bool:
    """Whether the prompt changes with the clock, which a variable of that name can replace."""
    branches, messages = TemplateBranches(reference.tokenizer), reference.conversation("Hello")
    another_day = {**reference.variables, "strftime_now": datetime(2001, 2, 3).strftime}
    with _naming_failures(reference.system):
        today, then = (branches.render(messages, **v) for v in (reference.variables, another_day))
    return today != then


def _refuse_unusable(source: SourceTokenizer) -> None:
    """Refuse a template that transformers could not apply as it is meant."""
    reference = source.reference
    if isinstance(reference.chat_template, dict) and "default" not in reference.chat_template:
        names = ", ".join(sorted(reference.chat_template))
        cure = f"save the one that you want as chat_template.jinja, or {NO_CHAT}"
        raise BakeError(f"none of the chat templates ({names}) is the default: {cure}")
    if reference.get_chat_template().startswith("\ufeff"):
        cause = "the chat template starts with a byte order mark, which would start every prompt"
        raise BakeError(f"{cause}: save it as UTF-8 without one")
    if reference.init_kwargs.get("sanitize_control_tokens"):
        raise BakeError(
            "the tokenizer's sanitize_control_tokens is not supported: set it to false in"
            " tokenizer_config.json (a bundle keeps a special token in a message as text anyway),"
            f" or {NO_CHAT}"
        )


def _refuse_reading_the_message(reference: SourceChat) -> None:
    """Refuse a template whose output depends on what the message says."""
    with _naming_failures(reference.system):
        branches = TemplateBranches(reference.tokenizer)
        renderings = [
            branches.render(reference.conversation(text), **reference.variables)
            for text in (any_text(), any_spaces())
        ]
    if rejections := [each for rendering in renderings for each in rendering.rejections]:
        problem = f"the chat template rejects some messages ({rejections[0]:.300})"
        warn(f"{problem}, and the bundle will answer them")


def render(reference: SourceChat, message: str) -> str:
    """What the template makes of one user message. A failure becomes a `BakeError`."""
    with _naming_failures(reference.system):
        return reference.render(message)


@contextmanager
def _naming_failures(system: str | None) -> Iterator[None]:
    try:
        yield
    except BakeError:
        raise
    except MessageUseError as error:
        raise BakeError(f"the chat template {error}, which a bundle cannot: {NO_CHAT}") from error
    except Exception as error:  # A template may raise anything.
        cure = NO_CHAT if system is None else f"drop --system, or {NO_CHAT}"
        raise BakeError(f"the chat template fails ({one_line(error)}): {cure}") from error
