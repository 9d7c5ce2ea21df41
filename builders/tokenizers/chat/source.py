"""transformers' `apply_chat_template`, for one message."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import tokenizers

MARK = "xQzMessagezQx"
"""A message that can be found again in what a template makes of it."""


@dataclass(frozen=True)
class SourceChat:
    tokenizer: Any
    """transformers' own. It renders in Jinja's sandbox."""

    system: str | None

    def render(self, message: str) -> str:
        return str(self._apply(message, tokenize=False))

    def encode(self, message: str) -> list[int]:
        """A special token in the message stays plain text, which transformers has no way to ask.

        So the template's own special tokens get aliases, and the originals are switched off.
        """
        if not any(token.content in message for token in self._specials.values()):
            return list(self._apply(message, tokenize=True, return_dict=False))
        before, after = self.render(MARK).split(MARK)
        message = self.render(message).removeprefix(before).removesuffix(after)
        for number, token in sorted(self._specials.items(), key=lambda item: -len(item[1].content)):
            before, after = (
                part.replace(token.content, _alias(number)) for part in (before, after)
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
        backend = copy.deepcopy(self.tokenizer.backend_tokenizer)
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        for number, token in self._specials.items():
            flags = {flag: getattr(token, flag) for flag in ("lstrip", "rstrip", "normalized")}
            backend.add_tokens([tokenizers.AddedToken(_alias(number), **flags)])
        return backend, {backend.token_to_id(_alias(n)): n for n in self._specials}


def _alias(number: int) -> str:
    return f"{MARK}{number}{MARK}"
