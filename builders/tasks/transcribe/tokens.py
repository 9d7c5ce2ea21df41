"""Whisper's special tokens, and the names of its languages."""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.tasks.transcribe.prompt import SpecialTokens

_MULTILINGUAL_VOCABULARY = 51865
"""An English model has one token fewer. Its tokenizer has the languages' tokens all the same."""


def special_tokens(
    settings: Mapping[str, Any], source: SourceTokenizer, vocab_size: int
) -> SpecialTokens:
    """The ids that the generation `settings` give. Older ones leave some to the tokenizer."""
    from transformers.models.whisper.tokenization_whisper import LANGUAGES  # Slow to import.

    vocabulary = source.reference.get_vocab()

    def checked(name: str, given: object = None) -> int:
        token = f"<|{name}|>"
        number = vocabulary.get(token) if given is None else given
        number = number[0] if isinstance(number, list) and len(number) == 1 else number
        if not isinstance(number, int) or not 0 <= number < vocab_size:
            problem = f"{token} must have one of the model's {vocab_size} ids, and has {number}"
            raise BakeError(f"{problem}: restore generation_config.json and the tokenizer's files")
        return number

    languages: dict[str, int] = {}
    tasks: list[int] = []
    if settings.get("is_multilingual", vocab_size >= _MULTILINGUAL_VOCABULARY):
        listed = {f"<|{code}|>": None for code in LANGUAGES if f"<|{code}|>" in vocabulary}
        listed = settings.get("lang_to_id") or listed
        languages = {name[2:-2]: checked(name[2:-2], it) for name, it in listed.items()}
        task_ids = settings.get("task_to_id") or {}
        tasks = [checked(task, task_ids.get(task)) for task in ("transcribe", "translate")]
    tokens = SpecialTokens(
        start=checked("startoftranscript", settings.get("decoder_start_token_id")),
        end=checked("endoftext", settings.get("eos_token_id")),
        no_timestamps=checked("notimestamps", settings.get("no_timestamps_token_id")),
        languages=dict(sorted(languages.items(), key=lambda item: item[1])),
        tasks=tasks,
    )
    if not 0 < tokens.end < tokens.no_timestamps < vocab_size - 1:
        problem = "the ids of <|endoftext|>, <|notimestamps|> and the timestamps must rise"
        raise BakeError(f"{problem}: restore generation_config.json and the tokenizer's files")
    return tokens


def language_names(tokens: SpecialTokens) -> dict[str, str]:
    """The code for each way in which transformers lets a caller name one of the languages."""
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    names = {name: code for code in tokens.codes for name in (code, f"<|{code}|>")}
    return names | {name: code for name, code in TO_LANGUAGE_CODE.items() if code in names}
