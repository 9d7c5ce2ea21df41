"""The generation settings to bake as a bundle's defaults.

They come from four levels, each of which overrides the ones before it: onnxbake's built-in values,
the checkpoint's own settings, a preset, and what the user set.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from onnxbake.builders.checkpoint.generation_config import (
    NEUTRAL,
    has_no_effect,
    read_generation_config,
)
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.chat import source_chat
from onnxbake.builders.tasks.generate.endings import plain_end_of_turn, unlisted_endings
from onnxbake.builders.tasks.generate.fixed_settings import FIXED, read_fixed
from onnxbake.builders.tasks.values import checked_value, is_text
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.languages import require_target, target_settings
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError, warn
from onnxbake.grammar.feeds import CONSTRAINTS
from onnxbake.graphs.model import Model
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS, Value
from onnxbake.graphs.search.settings import FixedSettings
from onnxbake.graphs.tasks.generate.parameters import PARAMETERS

_ALIASES = {"stop_strings": "stop"}
_OTHER_SETTINGS = (*FIXED, "prefix")
_SAMPLING = ("temperature", "top_k", "top_p", "min_p")
_MAXIMUM, _MINIMUM = {"max_length", "max_new_tokens"}, {"min_length", "min_new_tokens"}


@dataclass(frozen=True)
class Defaults:
    parameters: dict[str, Value]
    fixed: FixedSettings
    prefix: str
    chosen: dict[str, Any]
    """What the user set, for `verify`. None is a setting of the checkpoint that was dropped."""

    length_is_ceiling: bool
    """Whether the length limit is the checkpoint's own, and above the usual default."""


def read_defaults(
    source: SourceTokenizer, options: Options, model: Model, input_limit: int
) -> Defaults:
    """Merge the four levels and check the result. A None from the user drops a setting."""
    checkpoint = source.checkpoint
    config = checkpoint.json("config.json")
    chosen = _chosen(source, options)
    built_in = _built_in(source, model, input_limit)
    of_checkpoint = read_generation_config(checkpoint)
    preset = _preset(config, options.preset)
    inherited = _merge(_merge(built_in, of_checkpoint), preset)
    if inherited.get("do_sample") and _asks_only_for_beams(chosen):
        chosen["do_sample"] = 0  # As in a call.
    values = _merge(inherited, chosen)
    values |= {name: built_in.get(name) for name, value in chosen.items() if value is None}
    _refuse_unsupported(values, chosen, inherited)
    if not (has_maximum := _has_any(values, _MAXIMUM)):
        values["max_new_tokens"] = DEFAULT_NEW_TOKENS

    parameters: dict[str, Any] = {
        name: checked_value(parameter, values[name], model.vocab_size)
        for name, parameter in PARAMETERS.items()
        if values.get(name) is not None
    }
    checked = dict(parameters)  # As the user gave them, before they are reconciled.
    _settle_lengths(parameters, chosen, has_maximum)
    _settle_sampling(parameters, chosen)
    if "eos_token_id" not in {*chosen, *preset}:
        has_chat = options.chat and source.reference.chat_template
        chat = source_chat(source, options) if has_chat else None
        parameters["eos_token_id"] = _endings(parameters, source, chat, options, model)
        if chat and "stop" not in chosen:
            _stop_at_next_turn(parameters, chat, options)
    if not is_text(prefix := values.get("prefix") or ""):
        raise BakeError(f"the prefix must be text in valid UTF-8, not {prefix!r}")
    fixed = read_fixed(values, config, model)
    for name in ("decoder_start_token_id", "bos_token_id"):
        if chosen.get(name) not in (None, getattr(fixed, name)):
            raise BakeError(f"{name}={chosen[name]} has no meaning for this model: drop it")
    if "forced_bos_token_id" not in chosen:
        require_target(source.reference, fixed.decoder_start_token_id, values)
    checked |= {**asdict(fixed), "prefix": prefix}
    most = max(parameters.get(name, 0) for name in _MAXIMUM)
    return Defaults(
        parameters,
        fixed,
        prefix,
        chosen={name: None if it is None else checked.get(name, it) for name, it in chosen.items()},
        length_is_ceiling=most > DEFAULT_NEW_TOKENS and not _has_any(chosen, _MAXIMUM),
    )


def _built_in(source: SourceTokenizer, model: Model, input_limit: int) -> dict[str, Any]:
    """An encoder's input is cut to fit by default. A prompt to continue is cut only on request."""
    values = {name: parameter.default for name, parameter in PARAMETERS.items()}
    if not model.decoder_only:
        longest = min(source.max_length, input_limit)
        values["max_input_length"] = min(longest, model.max_positions or longest)
    return values


def _chosen(source: SourceTokenizer, options: Options) -> dict[str, Any]:
    """What the user set, with `--prefix` and `--target-lang` turned into settings.

    A grammar is no setting of transformers', and `grammar.py` reads it.
    """
    chosen = {name: it for name, it in (options.defaults or {}).items() if name not in CONSTRAINTS}
    if options.prefix is not None:
        chosen["prefix"] = options.prefix
    for name, value in target_settings(source.reference, options.target_lang).items():
        if name in chosen:
            raise BakeError(f"--target-lang sets {name}, which is given too: drop one of them")
        chosen[name] = value
    return chosen


def _asks_only_for_beams(chosen: Mapping[str, Any]) -> bool:
    return chosen.get("num_beams") not in (None, 1) and "do_sample" not in chosen


def _has_any(settings: Mapping[str, Any], names: Collection[str]) -> bool:
    return any(settings.get(name) is not None for name in names)


def _settle_lengths(
    parameters: dict[str, Any], chosen: Mapping[str, Any], has_maximum: bool
) -> None:
    """Raise the maximum length in `parameters` if the minimum is above it.

    A minimum that the user set beats a maximum of the checkpoint or the preset, and any minimum
    beats the built-in maximum. `has_maximum` says whether the maximum is other than the built-in
    one.
    """
    fewest, most = (
        parameters.get(f"{side}_new_tokens", parameters.get(f"{side}_length", 1) - 1)
        for side in ("min", "max")
    )
    if fewest <= most or (has_maximum and not _has_any(chosen, _MINIMUM)):
        return
    if _has_any(chosen, _MAXIMUM):
        raise BakeError("the minimum length that is set is above the maximum: change one of them")
    parameters.pop("max_length", None)
    parameters["max_new_tokens"] = fewest


def _settle_sampling(parameters: dict[str, Value], chosen: Mapping[str, Any]) -> None:
    """Bake `temperature=0` as no sampling, and warn of a chosen value that would have no effect.

    A checkpoint that asks to sample with beams is refused, since no engine does that.
    """
    if parameters["temperature"] == 0:  # So that a caller can still turn sampling on.
        parameters |= {"temperature": 1.0, "do_sample": 0}
    elif parameters["do_sample"] and parameters["num_beams"] != 1:
        if "do_sample" not in chosen:
            raise BakeError(
                f"the checkpoint samples with num_beams={parameters['num_beams']}, which is not"
                " supported: add --set num_beams=1 to sample, or --set do_sample=0 for beam search"
            )
        message = "sampling uses one beam: the baked num_beams applies only with do_sample=0"
        warn(message)
    elif not parameters["do_sample"] and (
        unused := [name for name in _SAMPLING if chosen.get(name)]
    ):
        message = f"the baked {unused[0]} applies only when sampling: --set do_sample=1 turns it on"
        warn(message)


def _stop_at_next_turn(parameters: dict[str, Any], chat: SourceChat, options: Options) -> None:
    """Add a stop string to `parameters` if the template ends a turn only in plain text."""
    if (text := plain_end_of_turn(chat)) is None or text in parameters["stop"]:
        return
    if parameters["num_beams"] != 1:
        raise BakeError(
            f"the chat template ends a turn with the text {text!r}, at which beams cannot stop:"
            " add --set num_beams=1, or --set stop=none to let an answer run on"
        )
    options.report(f"Also stopping at {text!r}, with which the chat template opens the next turn")
    parameters["stop"] = [*parameters["stop"], text]


def _endings(
    parameters: Mapping[str, Any],
    source: SourceTokenizer,
    chat: SourceChat | None,
    options: Options,
    model: Model,
) -> Value:
    """The listed EOS ids, and each other token that ends an answer and that the model has."""
    listed = [token for token in parameters["eos_token_id"] if token != -1]  # That stands for none.
    config = source.checkpoint.json("config.json")
    others = unlisted_endings(listed, source.reference, config, chat)
    others = [token for token in others if token < model.vocab_size]
    for token in source.reference.convert_ids_to_tokens(others):
        options.report(f"Also stopping at {token}, which the generation settings do not list")
    return checked_value(PARAMETERS["eos_token_id"], [*listed, *others], model.vocab_size)


def _preset(config: Mapping[str, Any], name: str | None) -> Mapping[str, Any]:
    entries = config.get("task_specific_params") or {}
    presets = {key: entry for key, entry in entries.items() if isinstance(entry, dict)}
    if name is not None and name not in presets:
        cure = f"choose from {', '.join(presets)}" if presets else "use --prefix and --set"
        raise BakeError(f"this checkpoint has no preset {name}: {cure}")
    return {} if name is None else presets[name]


def _merge(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """`upper` over `lower`. A length limit also replaces the same limit under its other name."""
    upper = {_ALIASES.get(key, key): value for key, value in upper.items()}
    given = {key for key, value in upper.items() if value is not None}
    displaced = {name for names in (_MAXIMUM, _MINIMUM) if names & given for name in names}
    return {key: value for key, value in lower.items() if key not in displaced} | upper


def _refuse_unsupported(
    values: Mapping[str, Any], chosen: Mapping[str, Any], inherited: Collection[str]
) -> None:
    """Refuse a setting that has no graph, unless it is off or changes no token."""
    for key, value in values.items():
        if key in PARAMETERS or key in _OTHER_SETTINGS:
            continue
        is_off = value in (None, NEUTRAL.get(key))
        if key in chosen and not (is_off and key in {*inherited, *NEUTRAL}):
            names = ", ".join([*PARAMETERS, *FIXED])
            raise BakeError(f"{key} cannot be set: choose from {names}")
        if not is_off and not has_no_effect(key, value):
            cure = f"to bake without it, add --set {key}=none"
            raise BakeError(f"the generation setting {key}={value} is not supported: {cure}")
