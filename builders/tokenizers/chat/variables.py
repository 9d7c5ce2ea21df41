"""Checks the variables that `--template-option` gives a chat template."""

import inspect
import json
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, meta

from onnxbake.errors import BakeError, one_line

_ARGUMENTS_THAT_ARE_VARIABLES = {"tools", "documents"}


def template_environment(template: str) -> Environment:
    """The Jinja sandbox in which transformers renders `template`."""
    # This is the only way to the filters, tags and functions that transformers adds to Jinja.
    from transformers.utils.chat_template_utils import _compile_jinja_template

    environment: Environment = _compile_jinja_template(template).environment
    return environment


def check_variables(tokenizer: Any, variables: Mapping[str, Any]) -> None:
    """Refuse a variable that would have no effect, or that a bundle's metadata cannot hold."""
    if not variables:
        return
    template = tokenizer.get_chat_template()
    read = meta.find_undeclared_variables(template_environment(template).parse(template))
    arguments = set(inspect.signature(tokenizer.apply_chat_template).parameters)
    reserved = {"messages", *arguments} - _ARGUMENTS_THAT_ARE_VARIABLES
    for name, value in variables.items():
        if name in reserved:
            raise BakeError(f"a bake sets {name} itself: drop --template-option {name}")
        if name not in read:
            names = ", ".join(sorted(read - reserved)) or "none"
            problem = f"the chat template never reads {name} (its variables: {names})"
            raise BakeError(f"{problem}: drop --template-option {name}")
        try:
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (TypeError, ValueError) as error:
            problem = f"--template-option {name} must be a JSON value in valid UTF-8"
            raise BakeError(f"{problem} ({one_line(error)})") from error
