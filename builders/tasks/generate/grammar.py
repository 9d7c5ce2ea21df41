"""What `--with grammar` adds to a bundle: the bytes of its tokens, and any default grammar."""

import os
from collections.abc import Mapping
from typing import Any

from onnxbake.builders.options import Options
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.tokenizers.stop_vocabulary import stop_vocabulary
from onnxbake.errors import BakeError, InputError
from onnxbake.grammar.feeds import CONSTRAINTS, as_grammar
from onnxbake.grammar.grammar import Grammar
from onnxbake.grammar.schema_file import read_schema
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.graphs.grammar.vocabulary import GrammarVocabulary
from onnxbake.graphs.tokenizer.description import steps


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
