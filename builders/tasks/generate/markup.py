"""Finds the markup of a model's reasoning and calls, and spells it in the bytes of its tokens."""

import re

from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.grammar.vocabulary import GrammarVocabulary
from onnxbake.graphs.tasks.generate.chat.call_syntax import CallSyntax
from onnxbake.graphs.tasks.generate.chat.template import USER, CompiledTemplate
from onnxbake.graphs.tasks.generate.turn.markup import (
    STAND_INS,
    CallMarkup,
    Markup,
    ReasoningMarkup,
)
from onnxbake.graphs.text.utf8 import PADDING

_REASONING_TAG = re.compile(r"([<\[]\|?)/?([\w:]*(?:think|thought|reason)\w*\|?[>\]])", re.I)
"""A marker that opens or closes reasoning, such as `<think>`, `</thought>` or `[THINK]`."""

_CALL_MARKER = re.compile(r"<[^>]+>|\[\w+\]|[^\s{\[]+|.", re.DOTALL)
"""What begins the calls: a tag, a word, or else only the bracket that opens their JSON."""


def reasoning_markers(
    source: SourceTokenizer, template: CompiledTemplate | None, options: Options
) -> tuple[str, str] | None:
    """Return the markers around the reasoning, if this bake has to know them.

    That of `--with grammar` alone does only if the template ends its prompts with the first.
    """
    features, tag = options.feature_names, None
    if template is not None:
        ending = template.markup[template.places([USER])[-1]].before.rstrip()
        tags = [it for it in _REASONING_TAG.finditer(ending) if it.end() == len(ending)]
        tag = next((it for it in tags if "/" not in it[0]), None)
        if tag is None and {"reasoning", "tools"}.intersection(features):
            tags = list(_REASONING_TAG.finditer(source.reference.get_chat_template()))
            tag = next((it for it in tags if "/" in it[0]), None)
    if tag is None and "reasoning" in features:
        cause = "--with reasoning needs a chat template that has a marker such as </think>"
        raise BakeError(f"{cause}, and this bake has none: drop reasoning")
    return tag and (tag[1] + tag[2], f"{tag[1]}/{tag[2]}")


def spelled_markup(
    source: SourceTokenizer,
    vocabulary: GrammarVocabulary,
    reasoning: tuple[str, str] | None,
    syntax: CallSyntax | None,
    returns_reasoning: bool,
) -> tuple[Markup, GrammarVocabulary]:
    """Return the markup, and the vocabulary in which its special tokens have their stand-ins."""
    added = source.reference.added_tokens_decoder
    texts = "\n".join(filter(None, [*(reasoning or ()), *(syntax or ())[:4]]))
    special = {
        token.content: n
        for n, token in added.items()
        if n < len(vocabulary.tokens) and not vocabulary.tokens[n] and token.content in texts
    }
    if len(special) > len(STAND_INS):
        cause = f"the chat template's markup has over {len(STAND_INS)} special tokens"
        raise BakeError(f"{cause}: bake without --with tools")
    stand_ins = {text: bytes([byte]) for text, byte in zip(special, STAND_INS, strict=False)}

    def spell(text: str) -> bytes:
        data = text.encode()
        for content in sorted(stand_ins, key=len, reverse=True):
            data = data.replace(content.encode(), stand_ins[content])
        return data

    calls = None
    if syntax is not None:
        marker = _CALL_MARKER.findall(syntax.opening.lstrip())[0]
        calls = CallMarkup(
            markers=list(dict.fromkeys([spell(marker), *_as_text(marker)])),
            before_name=spell(syntax.opening.partition(marker)[2]),
            before_arguments=spell(syntax.before_arguments),
            separator=None if syntax.separator is None else spell(syntax.separator),
            closing=spell(syntax.closing),
        )
    markup = Markup(reasoning and ReasoningMarkup(*map(spell, reasoning)), calls, returns_reasoning)

    # A byte-level vocabulary has tokens for the stand-ins too. They stay as invalid as they were.
    freed = bytes.maketrans(bytes(STAND_INS), bytes([PADDING] * len(STAND_INS)))
    tokens = [data.translate(freed) for data in vocabulary.tokens]
    for text, token in special.items():
        tokens[token] = stand_ins[text]
    return markup, vocabulary._replace(tokens=tokens)


def _as_text(marker: str) -> list[bytes]:
    """Return the ways in which a model writes a marker without its token.

    One that should write `<|tool_call|>` may spell it out, and may then leave out the bars.
    """
    return [marker.encode(), marker.replace("|", "").encode()]
