"""A checkpoint's own generation settings, from the file in which transformers 5 finds them."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.records import is_later, is_record
from onnxbake.errors import warn

NEUTRAL: dict[str, object] = {
    **dict.fromkeys(["typical_p", "encoder_repetition_penalty", "guidance_scale"], 1),
    **dict.fromkeys(["epsilon_cutoff", "eta_cutoff", "diversity_penalty", "penalty_alpha"], 0),
    **dict.fromkeys(["remove_invalid_values", "token_healing", "is_assistant", "use_mtp"], False),
    **dict.fromkeys(["exponential_decay_length_penalty", "top_h"]),
    **{name: [] for name in ("begin_suppress_tokens", "sequence_bias")},
    "encoder_no_repeat_ngram_size": 0,
    "num_beam_groups": 1,
}
"""Settings that have no graph, each with the value that turns it off."""

_WITHOUT_EFFECT = {
    *("_from_model_config", "_commit_hash", "transformers_version", "pad_token_id", "use_cache"),
    *("cache_config", "cache_implementation", "max_cache_len", "return_legacy_cache"),
    *("compile_config", "disable_compile", "low_memory", "prefill_chunk_size"),
    *("output_attentions", "output_hidden_states", "output_scores", "output_logits"),
    *("return_dict_in_generate", "num_assistant_tokens", "num_assistant_tokens_schedule"),
    *("assistant_confidence_threshold", "assistant_lookbehind", "target_lookbehind"),
    *("continuous_batching_config", "max_matching_ngram_size"),
}
_REVIEWED = (5, 27)
_NOT_IN_EVERY_VERSION = (
    *("assistant_ensemble_weight", "speculation_type", "constraints"),
    *("force_words_ids", "dola_layers"),
)
"""With `NEUTRAL`, the settings that only some versions of transformers up to `_REVIEWED` have."""

_ONLY_OURS = ("seed", "stop", "max_input_length", "apply_template", "prefix")
"""transformers has no such settings, so a checkpoint cannot have meant ours."""

_FILE = "generation_config.json"


def has_no_effect(key: str, value: object) -> bool:
    """Whether a setting only tells transformers how to work, and changes no token."""
    return key in _WITHOUT_EFFECT and (key, value) != ("cache_implementation", "quantized")


def read_generation_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """The settings that are not null. config.json counts only if there is no file for them.

    A key of that file which transformers lacks gets the value None, and so has no effect, unless a
    later version saved it and may act on it.
    """
    import transformers

    has_own_file = checkpoint.fetched(_FILE)
    settings = checkpoint.json(_FILE if has_own_file else "config.json")
    forces_bos = settings.pop("force_bos_token_to_be_generated", False)
    if forces_bos and (settings.get("_from_model_config") or not has_own_file):
        settings["forced_bos_token_id"] = settings.get("bos_token_id")
    if not has_own_file and isinstance(text_config := settings.get("text_config"), dict):
        settings = text_config | {key: it for key, it in settings.items() if it is not None}
    settings = {key: value for key, value in settings.items() if value is not None}
    known = {*transformers.GenerationConfig().to_dict(), *NEUTRAL, *_NOT_IN_EVERY_VERSION}
    if not has_own_file:
        return {key: value for key, value in settings.items() if key in known}
    for key in _ONLY_OURS:
        if settings.pop(key, None) is not None:
            cause = f"{key} in {_FILE} is left out, as transformers leaves it out"
            warn(f"{cause}: to bake it, give --set {key}=VALUE")
    if is_later(settings.get("transformers_version"), _REVIEWED):
        known |= {key for key in settings if not is_record(key)}
    return {key: value if key in known else None for key, value in settings.items()}
