"""Building the `Prompter`, which frames each text with the prefix and the chat template."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from onnxbake import tensors
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.chat import NO_CHAT, render, source_chat
from onnxbake.builders.tasks.generate.conversation_check import check_conversations
from onnxbake.builders.tasks.generate.layout import read_layout
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.check import TEXTS, Difference
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.limits import TEXT_BYTES
from onnxbake.graphs.tasks.generate.conversation import ConversationPrompter
from onnxbake.graphs.tasks.generate.prompt import Prompter
from onnxbake.graphs.tasks.generate.template import Chat
from onnxbake.graphs.text.io import text_input
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer
from onnxbake.graphs.tokenizer.protocol import Tokenizer
from onnxbake.session import load

_WORDS = ("a", "The", "7")


def prompter_for(
    source: SourceTokenizer,
    tokenizer: Tokenizer,
    prefix: str,
    chat: Chat | None,
    options: Options,
    input_limit: int,
) -> Prompter:
    """A prompter, checked against `apply_chat_template` if there is a chat.

    It needs to know which tokens are the template's own, so that truncation spares them. Those are
    the opening and closing tokens that stay the same whatever word the template holds.
    """
    frame = chat or Chat("", "")
    filled = [source.encode(frame.render(prefix + word), special_tokens=False) for word in _WORDS]
    alone = source.encode(frame.render(prefix), special_tokens=False)
    opening = common_start([*filled, alone])
    closing = common_start([ids[::-1] for ids in filled])[::-1] if chat else []
    prompter = Prompter(
        tokenizer, prefix, chat, opening, closing, source.truncates_left, input_limit
    )
    if chat is None:
        return prompter
    reference = source_chat(source, options)
    specials = [
        token for token in source.reference.all_special_tokens if token != source.fill_token
    ]
    texts = [*TEXTS, *(f"a {token} b" for token in specials[:4])]
    _check(prompter, reference, texts)
    if "messages" not in options.feature_names:
        return prompter
    assert isinstance(tokenizer, GraphTokenizer), "a chat is refused with any other tokenizer"
    options.report("Compiling and checking the chat template")
    conversations = ConversationPrompter(
        tokenizer, read_layout(reference), prefix, source.truncates_left
    )
    check_conversations(conversations, reference, texts)
    return replace(prompter, conversations=conversations)


def common_start(rows: Sequence[list[int]]) -> list[int]:
    """The longest run of tokens that all the rows start with."""
    columns = zip(*rows, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _check(prompter: Prompter, reference: SourceChat, texts: Sequence[str]) -> None:
    """Run the prompter in a graph of its own, and compare its ids with `apply_chat_template`'s."""
    # No model runs here, and its limits would refuse these texts together in a long template.
    limit = TEXT_BYTES * len(texts)
    prompter = replace(prompter, input_limit=limit)
    with model_graph("probe") as graph:
        ids, _ = prompter(text_input("text", "bytes", ""), scalar(True), scalar(limit))
        add_output("ids", ids, ["batch", "length"], "")
    session = load(to_proto(graph).SerializeToString(), threads=1)
    (rows,) = session.run(None, {"text_utf8": tensors.to_utf8("text", texts)})
    for text, found in zip(texts, map(tensors.from_ids, rows), strict=True):
        render(reference, prompter.prefix + text)  # Raises a clear error if it fails.
        if found != (expected := reference.encode(prompter.prefix + text)):
            same = len(common_start([found, expected]))
            difference = Difference(text, found[same:], expected[same:])
            problem = f"the chat template changes a message (after {same} tokens, {difference})"
            raise BakeError(f"{problem}, which a bundle cannot: {NO_CHAT}")
