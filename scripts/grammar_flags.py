"""The flags that hold an output to choices, a regex, a JSON schema or a grammar file."""

import argparse
import json
from contextlib import suppress
from typing import Any

from onnxbake.errors import InputError
from onnxbake.grammar.grammar import Grammar
from onnxbake.grammar.schema_file import read_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the form of the output", "These need --with grammar.")
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--choices",
        action="append",
        metavar="A,B",
        help='one of these texts; for texts with commas, write a JSON list: ["a, b", "c"]',
    )
    add("--regex", metavar="TEXT", help="a text that matches in full")
    add("--json-schema", metavar="FILE", help="JSON that fits this schema")
    add("--grammar", metavar="FILE", help="a text that fits this file from `onnxbake grammar`")


def given(options: argparse.Namespace) -> dict[str, Any]:
    """Returns the parameter for the flag that was used, if any. A file is read only once."""
    if options.choices:
        return {"choices": [choice for text in options.choices for choice in parse_choices(text)]}
    if options.regex is not None:
        return {"regex": options.regex}
    if options.json_schema is not None:
        return {"json_schema": read_schema(options.json_schema)}
    return {} if options.grammar is None else {"grammar": Grammar.read(options.grammar)}


def parse_choices(text: str, name: str = "choices") -> list[str]:
    """Splits at commas and drops the spaces around them, unless the text is a JSON list."""
    if text.lstrip().startswith("["):
        with suppress(ValueError):
            listed = list(json.loads(text))
            if all(isinstance(choice, str) for choice in listed):
                return listed
        cure = 'put each in double quotes, as in ["a", "b"]'
        raise InputError(f"the {name} {text:.80} are no JSON list of texts: {cure}")
    choices = [choice.strip() for choice in text.split(",")]
    if not all(choices):
        cure = "remove it" + ', or write a JSON list, as in ["a", ""]' * (name == "choices")
        raise InputError(f"the {name} {text!r:.80} have an empty one: {cure}")
    return choices
