"""What `--with grammar` adds to a bundle: the bytes of its tokens, a default, and any markup."""

import os
from collections.abc import Mapping
from typing import Any

from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.markup import reasoning_markers, spelled_markup
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.tokenizers.stop_vocabulary import stop_vocabulary
from onnxbake.errors import BakeError, InputError
from onnxbake.grammar.feeds import CONSTRAINTS, as_grammar
from onnxbake.grammar.grammar import Grammar
from onnxbake.grammar.schema_file import read_schema
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.grammar.vocabulary import GrammarVocabulary
from onnxbake.graphs.tasks.generate.chat.template import CompiledTemplate
from onnxbake.graphs.tasks.generate.grammar_inputs import GrammarFeature
from onnxbake.graphs.tokenizer.description import steps

_ANY_CALL = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
    "required": ["name", "arguments"],
}


def default_grammar(options: Options) -> Grammar | None:
    """The grammar that `--set` names. A `json_schema` may be the path of a file."""
    chosen: Mapping[str, Any] = options.defaults or {}
    given = {name: chosen[name] for name in CONSTRAINTS if chosen.get(name) is not None}
    if not given:
        return None
    if "grammar" not in options.feature_names:
        raise BakeError(f"{next(iter(given))} needs the feature grammar: add --with grammar")
    try:
        if isinstance(given.get("json_schema"), str | os.PathLike):
            given["json_schema"] = read_schema(given["json_schema"])
        return as_grammar(given)
    except InputError as error:
        raise BakeError(str(error)) from None


def grammar_feature(
    source: SourceTokenizer,
    template: CompiledTemplate | None,
    options: Options,
    vocab_size: int,
    default: Grammar | None,
    has_own_limit: bool,
) -> tuple[GrammarFeature, dict[str, Any]]:
    """Return the feature, and its part of the metadata. `template` is compiled for the bake."""
    vocabulary = grammar_vocabulary(source, vocab_size)
    tensor = None if default is None else default.tensor
    feature = GrammarFeature(vocabulary, tensor, gets_room=not has_own_limit)
    feature = feature._replace(scores_choices="scores" in options.feature_names)
    metadata: dict[str, Any] = {"has_default_grammar": default is not None}
    reasoning = reasoning_markers(source, template, options)
    syntax = template.tools.call_syntax if template and template.tools else None
    if reasoning or syntax:
        returns_reasoning = syntax is not None or "reasoning" in options.feature_names
        markup, vocabulary = spelled_markup(
            source, vocabulary, reasoning, syntax, returns_reasoning
        )
        feature = feature._replace(vocabulary=vocabulary, markup=markup)
    if reasoning:
        metadata["reasoning"] = dict(zip(("opening", "closing"), reasoning, strict=True))
    if syntax:
        try:
            feature = feature._replace(any_call=Grammar.from_json_schema(_ANY_CALL).tensor)
        except InputError as error:  # The compiler is an extra.
            raise BakeError(f"--with tools bakes a grammar of JSON, and {error}") from None
    return feature, metadata


def grammar_vocabulary(source: SourceTokenizer, vocab_size: int) -> GrammarVocabulary:
    if any(step["type"] == "BPEDecoder" for step in steps(source.describe()[0]["decoder"])):
        feature = "a grammar on tokens that end words with a suffix (BPEDecoder)"
        raise UnsupportedError(feature, "bake without --with grammar")
    tokens, hidden = stop_vocabulary(source, keeps_trailing_spaces=True)
    shown = [
        tokens[token] if token < len(tokens) and token not in hidden else b""
        for token in range(vocab_size)
    ]
    spaced = (n for n, data in enumerate(shown) if data[:1] == b" " and data[1:].isalpha())
    word = next(spaced, None)
    return GrammarVocabulary(shown, word is not None and source.decode([word])[:1] != " ")
