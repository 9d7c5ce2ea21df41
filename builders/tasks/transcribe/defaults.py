"""The settings to bake: what the user set, or else the checkpoint's, or else the built-in ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.generation_config import (
    NEUTRAL,
    has_no_effect,
    read_generation_config,
)
from onnxbake.builders.tasks.transcribe.tokens import language_names
from onnxbake.builders.tasks.values import checked_value
from onnxbake.errors import BakeError
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import Parameter, Value
from onnxbake.graphs.search.settings import FixedSettings
from onnxbake.graphs.tasks.transcribe.parameters import PARAMETERS
from onnxbake.graphs.tasks.transcribe.prompt import SpecialTokens
from onnxbake.graphs.tasks.transcribe.timestamps import Openings

_FILE = "generation_config.json"

_FIXED = {
    "begin_suppress_tokens": Parameter("begin_suppress_tokens", "ids", None, ""),
    "max_initial_timestamp_index": Parameter("max_initial_timestamp_index", "integer", None, "", 0),
    "early_stopping": Parameter("early_stopping", "integer", None, "", 0, 1),
}
"""The settings that a bake may set, and that no caller can change."""

_WHISPERS_OWN = (
    *("is_multilingual", "lang_to_id", "task_to_id", "no_timestamps_token_id", "language", "task"),
    *("forced_decoder_ids", "return_timestamps", "max_initial_timestamp_index"),
    *("no_speech_threshold", "logprob_threshold", "compression_ratio_threshold"),
    *("condition_on_prev_tokens", "force_unique_generate_call"),
)
"""The keys that Whisper's `generate` reads beside those of every model."""

_READ_ELSEWHERE = {
    *("is_multilingual", "lang_to_id", "task_to_id", "no_timestamps_token_id", "task"),
    *("forced_decoder_ids", "return_timestamps", "max_length"),
    *("decoder_start_token_id", "eos_token_id", "bos_token_id"),
}
_OVERRIDDEN = ("do_sample", "temperature")
"""Whisper's `generate` takes these only from its caller."""

_OFF = {
    **NEUTRAL,
    **dict.fromkeys(["condition_on_prev_tokens", "force_unique_generate_call"], False),
    "min_length": 0,
    "min_new_tokens": 0,
    "num_return_sequences": 1,
    "renormalize_logits": False,
}


class Defaults(NamedTuple):
    parameters: dict[str, Value]
    fixed: FixedSettings
    openings: Openings
    chosen: dict[str, Any]
    """What the user set, for `verify`. None is a setting of the checkpoint that was dropped."""


def read_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """The checkpoint's generation settings that are not null, with those that only Whisper has."""
    saved = checkpoint.json(_FILE) if checkpoint.fetched(_FILE) else {}
    own = {key: saved[key] for key in _WHISPERS_OWN if saved.get(key) is not None}
    # Only for this key does transformers also look in config.json.
    own.setdefault("forced_decoder_ids", checkpoint.json("config.json").get("forced_decoder_ids"))
    settings = read_generation_config(checkpoint) | own
    return {key: value for key, value in settings.items() if value is not None}


def read_defaults(
    settings: Mapping[str, Any], chosen: Mapping[str, Any], tokens: SpecialTokens, model: Model
) -> Defaults:
    """A None among the `chosen` values drops one of the checkpoint's `settings`."""
    known = {**PARAMETERS, **_FIXED}
    for key, value in chosen.items():
        if key not in known and not (value is None and key in settings):
            raise BakeError(f"{key} cannot be set: choose from {', '.join(known)}")
    settings = {key: it for key, it in settings.items() if key not in {*chosen, *_OVERRIDDEN}}
    for key, value in settings.items():
        is_read = key in known or key in _READ_ELSEWHERE
        if not is_read and value != _OFF.get(key) and not has_no_effect(key, value):
            cure = f"to bake without it, add --set {key}=none"
            raise BakeError(f"the generation setting {key}={value} is not supported: {cure}")

    values = {name: parameter.default for name, parameter in known.items()}
    values["max_new_tokens"] = model.max_positions
    values |= {key: it for key, it in _renamed(settings, tokens).items() if key not in chosen}
    values |= {key: it for key, it in {**settings, **chosen}.items() if it is not None}
    checked: dict[str, Any] = {
        name: checked_value(parameter, values[name], model.vocab_size)
        for name, parameter in known.items()
        if values[name] is not None
    }
    _refuse_other_language(checked, tokens)
    if checked["temperature"] == 0:  # So that a caller can still turn sampling on.
        checked |= {"temperature": 1.0, "do_sample": 0}
    suppressed = [token for token in checked.get("begin_suppress_tokens", []) if token >= 0]
    return Defaults(
        {name: value for name, value in checked.items() if name in PARAMETERS},
        FixedSettings(tokens.start, None, bool(checked.get("early_stopping")), [], [], False),
        Openings(suppressed, checked.get("max_initial_timestamp_index")),
        {key: None if it is None else checked[key] for key, it in chosen.items()},
    )


def _renamed(settings: Mapping[str, Any], tokens: SpecialTokens) -> dict[str, Any]:
    """The parameters that the checkpoint gives under other names.

    Whisper's `max_length` leaves out the prompt. `forced_decoder_ids` is the older way to name the
    language and the task, and counts only if neither has a key of its own.
    """
    values = {"max_new_tokens": settings.get("max_length")}
    values["timestamps"] = settings.get("return_timestamps")
    if (task := settings.get("task")) not in (None, "transcribe", "translate"):
        raise BakeError(f"task in {_FILE} must be transcribe or translate, not {task!r}")
    values["translate"] = task == "translate"
    if task is None and "language" not in settings:
        forced = [pair[-1] for pair in settings.get("forced_decoder_ids", [])]
        values["language"] = [code for code, it in tokens.languages.items() if it in forced]
        values["translate"] = any(token in forced for token in tokens.tasks[1:])
    return {name: value for name, value in values.items() if value is not None}


def _refuse_other_language(values: Mapping[str, Any], tokens: SpecialTokens) -> None:
    names = language_names(tokens)
    if unknown := [name for name in values["language"] if name and name.lower() not in names]:
        cure = f"add --set language=none, or one of {', '.join(tokens.codes)}"
        raise BakeError(f"this model has no language {unknown[0]!r}: {cure}")
    if values["translate"] and not tokens.languages:
        raise BakeError("this model knows only English, and cannot translate: --set translate=0")
