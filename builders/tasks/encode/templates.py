"""Reads the chat template in which sentence-transformers puts what a model embeds or reranks.

As for a chat, the template may do nothing to a text but trim it. `builders.tokenizers.chat` finds
out what it writes around the texts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product, takewhile
from typing import Any

from onnxbake.builders.tokenizers.chat.branches import TemplateBranches
from onnxbake.builders.tokenizers.chat.placeholders import any_text, find_messages
from onnxbake.builders.tokenizers.chat.source import Messages
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.tasks.encode.templates import Slot, Templates

_CURE = "correct chat_template.jinja, or bake with --no-chat if the model was trained without one"

_SAMPLES = ("", " ", "\n", " \n Two words. \n ")
"""The placeholder stands for no blank text, so these are rendered by transformers itself."""

_FILLERS = ("0", "1 2 3 4")
"""The library takes the last tokens that the renderings of these share as the template's end."""


@dataclass(frozen=True)
class SourceTemplate:
    """A tokenizer's chat template, as the library applies it."""

    tokenizer: Any
    roles: Mapping[str, str]
    """The role of each text input's message, in the order of the messages."""

    message_format: str
    """A message's content is a string if this is "flat", and else a list of parts."""

    options: Mapping[str, Any]
    """The further arguments of `apply_chat_template`, and the library's `restore_suffix`."""

    def compiled(self, prompts: Sequence[str]) -> Templates:
        """Return what the graph needs, or refuse a template that it could not follow."""
        try:
            slots, markup = zip(*map(self._layout, prompts), strict=True)
            templates = Templates(slots[0], markup, list(map(self._closing_ids, prompts)))
            self._check(templates, prompts)
        except BakeError:
            raise
        except MessageUseError as error:
            raise BakeError(f"the chat template {error}, which a bundle cannot: {_CURE}") from error
        except Exception as error:  # A template may raise anything.
            raise BakeError(f"the chat template fails ({one_line(error)}): {_CURE}") from error
        return templates

    def _layout(self, prompt: str) -> tuple[list[Slot], list[str]]:
        names = list(self.roles)
        messages = self._messages(prompt, [any_text(number) for number in range(len(names))])
        rendering = TemplateBranches(self.tokenizer).render(messages, **self._arguments)
        numbers, markups = find_messages(rendering.text)
        if dropped := [self.roles[it] for n, it in enumerate(names) if n not in numbers]:
            problem = f"the chat template leaves out a message of the role {dropped[0]}"
            roles = " and ".join(self.roles.values())
            cure = f"give chat_template.jinja the model's prompt around {roles}"
            raise BakeError(f"{problem}, or changes it: {cure}")
        pairs = zip(numbers, markups, strict=False)
        slots = [Slot(names[number], it.trims_start, it.trims_end) for number, it in pairs]
        return slots, [markup.before for markup in markups]

    def _closing_ids(self, prompt: str) -> list[int]:
        if not self.options.get("restore_suffix", True):
            return []
        short, long = (self._apply(prompt, [it] * len(self.roles), True) for it in _FILLERS)
        from_end = zip(short[::-1], long[::-1], strict=False)
        shared = [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], from_end)]
        return shared[::-1] if len(shared) < min(len(short), len(long)) else []

    def _check(self, templates: Templates, prompts: Sequence[str]) -> None:
        for number, prompt in enumerate(prompts):
            for texts in product(_SAMPLES, repeat=len(self.roles)):
                found = templates.render(number, dict(zip(self.roles, texts, strict=True)))
                if found != self._apply(prompt, texts, False):
                    problem = f"the chat template has a special case for the texts {list(texts)}"
                    raise BakeError(f"{problem}, which a bundle cannot have: {_CURE}")

    @property
    def _arguments(self) -> dict[str, Any]:
        own = {key: value for key, value in self.options.items() if key != "restore_suffix"}
        return {"add_generation_prompt": False, **own}

    def _apply(self, prompt: str, texts: Sequence[str], tokenize: bool) -> Any:
        return self.tokenizer.apply_chat_template(
            self._messages(prompt, texts), tokenize=tokenize, return_dict=False, **self._arguments
        )

    def _messages(self, prompt: str, texts: Sequence[str]) -> Messages:
        def message(role: str, text: str) -> dict[str, Any]:
            is_flat = self.message_format == "flat"
            return {"role": role, "content": text if is_flat else [{"type": "text", "text": text}]}

        system = [message("system", prompt)] if prompt else []
        return [*system, *map(message, self.roles.values(), texts)]
