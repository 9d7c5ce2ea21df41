"""What ends an answer, although the checkpoint's generation settings do not list it.

transformers stops only at the EOS of those settings. They are often stale: a chat model inherits
those of its base, and a trainer changes the EOS of the tokenizer or of config.json alone.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from onnxbake.builders.tokenizers.chat.source import MARK, SourceChat
from onnxbake.graphs.limits import STOP_BYTES
from onnxbake.tensors import as_list

_ANSWER, _QUESTION = f"{MARK}Answer", f"{MARK}Question"

_SPECIAL_MARKER = re.compile(r".*[<\[|].*", re.DOTALL)
"""A tokenizer may also list white space or a word, such as "User:", as a special token."""

_PLAIN_MARKER = re.compile(r"\s*[<\[]\S+[>\]]\s*")
"""An added token that is not special is ordinary text, unless it looks like `<|im_end|>`."""


def unlisted_endings(
    listed: Collection[int], tokenizer: Any, config: Mapping[str, Any], chat: SourceChat | None
) -> list[int]:
    """The ids to stop at beside those that are `listed`. `config` is config.json."""
    if getattr(tokenizer, "separate_vocabs", False):  # Its ids are not those of the decoder.
        return []
    endings = [tokenizer.eos_token_id, *_declared(config, tokenizer)]
    if chat is not None:
        endings.append(_end_of_turn(chat, {*listed, *endings}))
    return [token for token in dict.fromkeys(endings) if token is not None and token not in listed]


def plain_end_of_turn(chat: SourceChat) -> str | None:
    """The text that opens the user's next turn, if no token marks the end of an answer.

    A model with a template such as Falcon's writes "User:" on a new line, and then invents that
    turn. White space alone never counts, since an answer has that too.
    """
    between, *has_next_turn = _render_answer(chat, has_next_turn=True, prompts=True)
    closing = _after_answer(chat, has_next_turn=False, prompts=False)
    if not has_next_turn or _markers(chat, between + closing):
        return None
    text = between.rstrip()  # A token may join the last space to the next word.
    return text if re.search(r"\w", text) and len(text.encode()) <= STOP_BYTES else None


def _declared(config: Mapping[str, Any], tokenizer: Any) -> list[int]:
    """The EOS ids of config.json. One that is ordinary text is its class's default, and unmeant."""
    parts = [part for part in (config, config.get("text_config")) if isinstance(part, Mapping)]
    ids = [token for part in parts for token in as_list(part.get("eos_token_id", []))]
    special = [n for n, token in tokenizer.added_tokens_decoder.items() if token.special]
    return [token for token in ids if isinstance(token, int) and token in special]


def _end_of_turn(chat: SourceChat, known: Collection[int | None]) -> int | None:
    """The token with which the template closes an answer, unless a `known` EOS does that.

    A model is trained to write what follows the last answer. That may differ from what follows an
    earlier one, which in gpt-oss is a token that also closes the reasoning. If nothing follows the
    last answer, as in GLM, the model stops by opening the user's next turn.
    """
    between = _markers(chat, _after_answer(chat, has_next_turn=True, prompts=True))
    if any(token in known for token in between):
        return None
    closing = _after_answer(chat, has_next_turn=False, prompts=False)
    # Some templates always end with the prompt for another answer.
    is_closed = closing != _after_answer(chat, has_next_turn=False, prompts=True)
    markers = (_markers(chat, closing) if is_closed else []) or between
    return markers[0] if markers else None


def _after_answer(chat: SourceChat, *, has_next_turn: bool, prompts: bool) -> str:
    """What the template writes after an answer, up to the next message."""
    return _render_answer(chat, has_next_turn=has_next_turn, prompts=prompts)[0]


def _render_answer(chat: SourceChat, *, has_next_turn: bool, prompts: bool) -> list[str]:
    """What the template writes after an answer, split at the next message."""
    turns = [("user", "Hello"), ("assistant", _ANSWER), *[("user", _QUESTION)] * has_next_turn]
    messages = chat.conversation([{"role": role, "content": text} for role, text in turns])
    try:
        text: str = chat.tokenizer.apply_chat_template(
            messages, add_generation_prompt=prompts, tokenize=False, **chat.variables
        )
    except Exception:  # A template may raise anything, and need not take an answer at all.
        return [""]
    return text.partition(_ANSWER)[2].split(_QUESTION)


def _markers(chat: SourceChat, text: str) -> list[int]:
    """The added tokens in `text` that can mark a turn, in their order, with special ones first."""
    added = chat.tokenizer.added_tokens_decoder
    ids = [n for n in chat.tokenizer.encode(text, add_special_tokens=False) if n in added]
    markers = [
        n
        for n in ids
        if (_SPECIAL_MARKER if added[n].special else _PLAIN_MARKER).fullmatch(added[n].content)
        and added[n].content in text  # Unknown text is encoded as a special token too.
    ]
    return sorted(markers, key=lambda n: not added[n].special)
