"""The prompter of a bundle: its prefix and chat template, checked against transformers."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile

from onnxbake import tensors
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.values import is_text
from onnxbake.builders.tokenizers.chat.branches import TemplateBranches
from onnxbake.builders.tokenizers.chat.source import MARK, SourceChat
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError, any_spaces, any_text
from onnxbake.builders.tokenizers.check import TEXTS, Difference
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.limits import INPUT_TOKENS
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.tasks.generate.template import Chat
from onnxbake.graphs.text.io import text_input
from onnxbake.graphs.tokenizer.protocol import Tokenizer
from onnxbake.session import load

_WORDS = ("a", "The", "7")
_NO_CHAT = "bake with --no-chat, and render conversations yourself"


def read_chat(source: SourceTokenizer, options: Options) -> Chat | None:
    """Render the checkpoint's template around a mark, and see what it does to spaces beside it."""
    template = source.reference.chat_template if options.chat else None
    if not template:
        if options.chat and source.checkpoint.has("chat_template.json"):
            cause = "the chat template is in chat_template.json, which a tokenizer does not read"
            raise BakeError(f"{cause}: save its text as chat_template.jinja, or {_NO_CHAT}")
        if options.system is not None:
            raise BakeError("--system needs a chat template, and this bake has none: use --prefix")
        return None
    if not is_text(options.system or ""):
        raise BakeError(f"--system must be text in valid UTF-8, not {options.system!a}")
    if options.tokenizer != "graph":
        cause = f"--tokenizer {options.tokenizer} cannot keep a typed special token out of a chat"
        raise BakeError(f"{cause}: use --tokenizer graph, or {_NO_CHAT}")
    _refuse_unusable(source)
    before, *after = _render(source, options.system, MARK).split(MARK)
    if len(after) != 1:
        raise BakeError(f"the chat template does not hold the message exactly once: {_NO_CHAT}")
    if options.system and MARK not in _render(source, MARK, "Hello"):
        raise BakeError("the chat template leaves out a system message: use --prefix, not --system")
    _refuse_reading_the_message(source, options.system)
    if "strftime_now" in source.reference.get_chat_template():
        warnings.warn("the chat template holds a date, which will stay today's", stacklevel=4)
    plain = Chat(before, after[0])
    start, end = (_render(source, options.system, text) for text in (f" {MARK}", f"{MARK} "))
    chat = Chat(before, after[0], start == plain.render(MARK), end == plain.render(MARK))
    if not chat.trims_start and _render(source, options.system, "") != chat.render(""):
        return replace(chat, before=before.rstrip(), lead=before[len(before.rstrip()) :])
    return chat


def prompter_for(
    source: SourceTokenizer,
    tokenizer: Tokenizer,
    prefix: str,
    chat: Chat | None,
    system: str | None,
) -> Prompter:
    """The template's own tokens are those that stay the same whatever word it holds."""
    frame = chat or Chat("", "")
    filled = [source.encode(frame.render(prefix + word), special_tokens=False) for word in _WORDS]
    alone = source.encode(frame.render(prefix), special_tokens=False)
    opening = common_start([*filled, alone])
    closing = common_start([ids[::-1] for ids in filled])[::-1] if chat else []
    prompter = Prompter(tokenizer, prefix, chat, opening, closing, source.cuts_from_left)
    if chat is not None:
        _check(prompter, source, system)
    return prompter


def _refuse_unusable(source: SourceTokenizer) -> None:
    reference = source.reference
    if isinstance(reference.chat_template, dict) and "default" not in reference.chat_template:
        names = ", ".join(sorted(reference.chat_template))
        cure = f"save the one that you want as chat_template.jinja, or {_NO_CHAT}"
        raise BakeError(f"none of the chat templates ({names}) is the default: {cure}")
    if reference.get_chat_template().startswith("\ufeff"):
        cause = "the chat template starts with a byte order mark, which would start every prompt"
        raise BakeError(f"{cause}: save it as UTF-8 without one")
    if reference.init_kwargs.get("sanitize_control_tokens"):
        raise BakeError(
            "the tokenizer's sanitize_control_tokens is not supported: set it to false in"
            " tokenizer_config.json (a bundle keeps a special token in a message as text anyway),"
            f" or {_NO_CHAT}"
        )


def _refuse_reading_the_message(source: SourceTokenizer, system: str | None) -> None:
    """Once all messages of a kind are known to be treated alike, `_check` can go by samples."""
    with _naming_failures(system):
        branches, chat = TemplateBranches(source.reference), SourceChat(source.reference, system)
        renderings = [
            branches.render(chat.conversation(text)) for text in (any_text(), any_spaces())
        ]
    if rejections := [each for rendering in renderings for each in rendering.rejections]:
        problem = f"the chat template rejects some messages ({rejections[0]:.300})"
        warnings.warn(f"{problem}, and the bundle will answer them", stacklevel=5)


def _render(source: SourceTokenizer, system: str | None, message: str) -> str:
    with _naming_failures(system):
        return SourceChat(source.reference, system).render(message)


@contextmanager
def _naming_failures(system: str | None) -> Iterator[None]:
    try:
        yield
    except MessageUseError as error:
        raise BakeError(f"the chat template {error}, which a bundle cannot: {_NO_CHAT}") from error
    except Exception as error:  # A template may raise anything.
        cure = _NO_CHAT if system is None else f"drop --system, or {_NO_CHAT}"
        raise BakeError(f"the chat template fails ({one_line(error)}): {cure}") from error


def common_start(rows: Sequence[list[int]]) -> list[int]:
    columns = zip(*rows, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _check(prompter: Prompter, source: SourceTokenizer, system: str | None) -> None:
    """Run the prompter alone, beside `apply_chat_template`."""
    with model_graph("probe") as graph:
        ids, _ = prompter(text_input("text", "bytes", ""), scalar(True), scalar(INPUT_TOKENS))
        add_output("ids", ids, ["batch", "length"], "")
    specials = [
        token for token in source.reference.all_special_tokens if token != source.fill_token
    ]
    texts = [*TEXTS, *(f"a {token} b" for token in specials[:4])]
    session = load(to_proto(graph).SerializeToString(), threads=1)
    (rows,) = session.run(None, {"text_utf8": tensors.to_utf8("text", texts)})
    chat = SourceChat(source.reference, system)
    for text, found in zip(texts, map(tensors.from_ids, rows), strict=True):
        _render(source, system, prompter.prefix + text)  # Names a failure.
        if found != (expected := chat.encode(prompter.prefix + text)):
            same = len(common_start([found, expected]))
            difference = Difference(text, found[same:], expected[same:])
            problem = f"the chat template changes a message (after {same} tokens, {difference})"
            raise BakeError(f"{problem}, which a bundle cannot: {_NO_CHAT}")
