"""transformers' `apply_chat_template` for one message, which a bundle's prompt must match."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import tokenizers

MARK = "xQzMessagezQx"
"""A message that no template holds, so that it can be found again in the rendered text."""


@dataclass(frozen=True)
class SourceChat:
    """Renders and encodes a conversation of one user message, after an optional system message."""

    tokenizer: Any
    """The tokenizer object of transformers, which renders templates in Jinja's sandbox."""

    system: str | None

    def render(self, message: str) -> str:
        return str(self._apply(message, tokenize=False))

    def encode(self, message: str) -> list[int]:
        """The ids of the whole prompt, in which a special token inside the message is ordinary
        text.

        transformers has no option for that. So if the message holds one, the template's own special
        tokens are replaced by aliases, and the text is encoded by a copy of the tokenizer that
        knows the aliases and does not extract the originals.
        """
        if not any(token.content in message for token in self._specials.values()):
            return list(self._apply(message, tokenize=True, return_dict=False))
        before, after = self.render(MARK).split(MARK)
        message = self.render(message).removeprefix(before).removesuffix(after)
        for token_id, token in sorted(
            self._specials.items(), key=lambda item: -len(item[1].content)
        ):
            before, after = (
                part.replace(token.content, _alias(token_id)) for part in (before, after)
            )
        aliased, originals = self._aliased
        ids = aliased.encode(before + message + after, add_special_tokens=False).ids
        return [originals.get(token, token) for token in ids]

    def conversation(self, message: str) -> list[dict[str, str]]:
        system = [] if self.system is None else [{"role": "system", "content": self.system}]
        return [*system, {"role": "user", "content": message}]

    def _apply(self, message: str, **options: bool) -> Any:
        messages = self.conversation(message)
        return self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, **options)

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
            backend.add_tokens([tokenizers.AddedToken(_alias(token_id), **flags)])
        return backend, {backend.token_to_id(_alias(n)): n for n in self._specials}


def _alias(token_id: int) -> str:
    return f"{MARK}{token_id}{MARK}"
