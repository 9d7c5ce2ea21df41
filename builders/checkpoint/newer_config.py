"""Loading a config.json that transformers 5 saved, when transformers 4 is installed.

Optimum holds transformers at 4.57, which keeps a key that it does not know and then ignores it. So
the keys that were renamed are translated back, and any other unknown key is refused, unless it is
a training tool's record.
"""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.records import is_record
from onnxbake.errors import BakeError

_OLD_ROPE_NAMES = {
    "rope_theta": ("rope_theta", "rotary_emb_base"),
    "partial_rotary_factor": ("partial_rotary_factor", "rotary_pct"),
    "original_max_position_embeddings": ("original_max_position_embeddings",),
}
"""Entries of `rope_parameters`, and the keys at the top level that a class may have for each."""

_NEWER_KEYS = ("rope_parameters", "scale_decoder_outputs")


def is_saved_by_newer(config: Mapping[str, Any]) -> bool:
    """Whether transformers 4 is installed, and a later version wrote the config.

    The version in the file may not say so, since 4.57 keeps the newer keys when it saves it again.
    """
    import transformers

    saved = str(config.get("transformers_version")).partition(".")[0]
    is_newer = (saved.isdecimal() and int(saved) > 4) or any(key in config for key in _NEWER_KEYS)
    return is_newer and transformers.__version__.startswith("4.")


def load_config(checkpoint: Checkpoint) -> Any:
    """The config as the installed transformers must have it to build the saved model."""
    import transformers

    config = checkpoint.json("config.json")
    if not is_saved_by_newer(config):
        return transformers.AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    blank = transformers.AutoConfig.for_model(config["model_type"])
    known = {*blank.to_dict(), *inspect.signature(type(blank)).parameters, *blank.attribute_map}
    translated = _translated(config, known)
    unknown = [key for key, value in translated.items() if key not in known and value is not None]
    if unknown := [key for key in unknown if not is_record(key)]:
        raise BakeError(
            f"transformers 5 saved {', '.join(unknown)} in config.json, which the installed"
            f" {transformers.__version__} would ignore: save the model with the installed version,"
            " or remove what the model does not use"
        )
    return type(blank).from_dict(translated)


def _translated(config: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    translated = dict(config)
    if "scale_decoder_outputs" in config:  # T5 and its kin scaled exactly when they were tied.
        translated["tie_word_embeddings"] = translated.pop("scale_decoder_outputs")
    rope = config.get("rope_parameters")
    if isinstance(rope, dict) and rope.keys() == {"full_attention", "sliding_attention"}:
        local = rope["sliding_attention"]  # Gemma 3 has a second base for its local layers.
        if "rope_local_base_freq" in known and local.get("rope_type", "default") == "default":
            translated["rope_local_base_freq"], rope = local["rope_theta"], rope["full_attention"]
    if config.get("rope_scaling"):  # transformers 5 then passes over `rope_parameters` too.
        translated.pop("rope_parameters", None)
    elif isinstance(rope, dict) and not any(isinstance(entry, dict) for entry in rope.values()):
        del translated["rope_parameters"]
        if translated.get("partial_rotary_factor") == 1 and "partial_rotary_factor" not in known:
            del translated["partial_rotary_factor"]
        translated |= _old_rope_keys(dict(rope), known)
    return translated


def _old_rope_keys(rope: dict[str, Any], known: Collection[str]) -> dict[str, Any]:
    """What is left of `rope` after the keys of the top level becomes `rope_scaling`."""
    keys: dict[str, Any] = {}
    for name, old_names in _OLD_ROPE_NAMES.items():
        if name in rope and (targets := [key for key in old_names if key in known]):
            keys |= dict.fromkeys(targets, rope.pop(name))
    if rope.get("partial_rotary_factor") == 1:
        del rope["partial_rotary_factor"]
    for name in ("rope_theta", "partial_rotary_factor"):
        if name in rope:  # The class has no word for it, so it is refused under its own.
            keys[name] = rope.pop(name)
    rope_type = rope.pop("rope_type", rope.pop("type", "default"))
    type_key = "type" if rope_type == "longrope" else "rope_type"  # Phi-3 knows only the first.
    scaling = None if rope_type == "default" else {type_key: rope_type, **rope}
    return keys | {"rope_scaling": scaling}
