"""transformers' `apply_chat_template`, which a bundle's prompt must match."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import tokenizers

MARK = "xQzMessagezQx"
"""A message that no template holds, so that it can be found again in the rendered text."""

Messages: TypeAlias = Sequence[Mapping[str, Any]]
"""A conversation as transformers takes it. Each message has a `role` and a `content`."""


@dataclass(frozen=True)
class SourceChat:
    """Renders and encodes conversations. A str stands for a conversation of one user message."""

    tokenizer: Any
    """The tokenizer object of transformers, which renders templates in Jinja's sandbox."""

    system: str | None
    """The system message of each conversation that does not start with its own."""

    variables: Mapping[str, Any] = field(default_factory=dict)
    """The template's further variables, such as `enable_thinking`."""

    tools: Sequence[Mapping[str, Any]] = ()
    """The tools on offer."""

    def render(self, messages: str | Messages) -> str:
        return str(self._apply(messages, tokenize=False))

    def encode(self, messages: str | Messages) -> list[int]:
        """The ids of the whole prompt, in which a special token inside a message is ordinary text.

        transformers has no option for that. So if a message holds one, the template's own special
        tokens are replaced by aliases, and the text is encoded by a copy of the tokenizer that
        knows the aliases and does not extract the originals.
        """
        messages = _as_list(messages)
        hidden, hidden_tools = self._hidden(messages), self._hidden(self.tools)
        if (hidden, hidden_tools) == (list(messages), list(self.tools)):
            return list(self._apply(messages, tokenize=True, return_dict=False))
        text = self._replace(replace(self, tools=hidden_tools).render(hidden), "own")
        for token_id, token in self._specials.items():
            text = text.replace(_alias(token_id, "typed"), token.content)
        aliased, originals = self._aliased
        ids = aliased.encode(text, add_special_tokens=False).ids
        return [originals.get(token, token) for token in ids]

    def conversation(self, messages: str | Messages) -> Messages:
        """The messages that the template gets, with the system message put in if it is needed."""
        messages = _as_list(messages)
        if self.system is None or messages[0]["role"] == "system":
            return messages
        return [{"role": "system", "content": self.system}, *messages]

    def template_variables(self) -> Mapping[str, Any]:
        """What the template gets beside the messages."""
        return {**self.variables, "tools": list(self.tools)} if self.tools else self.variables

    def _apply(self, messages: str | Messages, **options: bool) -> Any:
        messages, variables = self.conversation(messages), self.template_variables()
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, **options, **variables
        )

    def _hidden(self, value: Any) -> Any:
        """A copy of a JSON value in which each special token is replaced by its "typed" alias."""
        if isinstance(value, str):
            return self._replace(value, "typed")
        if isinstance(value, Mapping):
            return {self._hidden(key): self._hidden(item) for key, item in value.items()}
        return list(map(self._hidden, value)) if isinstance(value, Sequence) else value

    def _replace(self, text: str, kind: str) -> str:
        """Replace each special token by its alias of this kind, leftmost and longest first."""
        ids = {token.content: token_id for token_id, token in self._specials.items()}
        held = sorted((content for content in ids if content in text), key=len, reverse=True)
        pattern = "|".join(map(re.escape, held))
        return re.sub(pattern, lambda found: _alias(ids[found[0]], kind), text) if held else text

    @cached_property
    def _specials(self) -> dict[int, Any]:
        return {n: t for n, t in self.tokenizer.added_tokens_decoder.items() if t.special}

    @cached_property
    def _aliased(self) -> tuple[Any, dict[int, int]]:
        """The copy of the tokenizer, and the original id for the id of each alias."""
        backend = copy.deepcopy(self.tokenizer.backend_tokenizer)
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        for token_id, token in self._specials.items():
            flags = {flag: getattr(token, flag) for flag in ("lstrip", "rstrip", "normalized")}
            if not token.special:  # Only a special token can be left in the text.
                backend.add_special_tokens([tokenizers.AddedToken(token.content, **flags)])
            backend.add_tokens([tokenizers.AddedToken(_alias(token_id, "own"), **flags)])
        return backend, {backend.token_to_id(_alias(n, "own")): n for n in self._specials}


def _as_list(messages: str | Messages) -> Messages:
    return [{"role": "user", "content": messages}] if isinstance(messages, str) else messages


def _alias(token_id: int, kind: str) -> str:
    """A stand-in for a special token that is the template's "own", or was "typed" in a message."""
    return f"{MARK}{kind}{token_id}{MARK}"
