"""Reading adapter_config.json, and refusing each kind and option that cannot be merged."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint.adapters.names import spellings
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.records import is_later, is_record
from onnxbake.errors import BakeError
from onnxbake.tensors import as_list

ADAPTER_CONFIG = "adapter_config.json"
MERGE_WITH_PEFT = "merge it with peft's merge_and_unload, and save that model in a new folder"

_NUMBER = (int, float)
_HONOURED: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["base_model_name_or_path", "revision", "peft_type", "task_type"], (str,)),
    **dict.fromkeys(["use_rslora", "use_dora", "lora_bias", "ensure_weight_tying"], (bool,)),
    **dict.fromkeys(["rank_pattern", "alpha_pattern", "auto_mapping"], (dict,)),
    **dict.fromkeys(["target_modules", "exclude_modules"], (str, list)),
    "r": (int,),
    "lora_alpha": _NUMBER,
    "init_lora_weights": (bool, str),
    "modules_to_save": (list,),
    "layers_to_transform": (int, list),
    "trainable_token_indices": (list, dict),
}
"""The keys that take effect, with the types that each may have beside null."""

_WITHOUT_EFFECT = {
    # These matter only to training, or to an option that is checked under its own key.
    *("inference_mode", "lora_dropout", "peft_version", "runtime_config", "merge_weights"),
    *("megatron_core", "qalora_group_size", "layers_pattern"),
    *("loftq_config", "eva_config", "corda_config", "astra_config", "lora_ga_config"),
    "bias",  # The biases that were trained are in the file.
    "fan_in_fan_out",  # peft overrules it for each layer, by the layer's type.
}
_INITS_THAT_KEEP_THE_BASE = ("true", "false", "gaussian", "eva", "orthogonal", "mica", "nora")
_INITS_THAT_CAN_BE_REPEATED = ("pissa", "olora")
_TASK_TYPES = (
    *("CAUSAL_LM", "SEQ_2_SEQ_LM", "FEATURE_EXTRACTION"),
    *("SEQ_CLS", "TOKEN_CLS", "QUESTION_ANS"),
)
_NEVER_MERGED = (
    *("PROMPT_TUNING", "MULTITASK_PROMPT_TUNING", "P_TUNING", "PREFIX_TUNING", "CPT"),
    *("ADAPTION_PROMPT", "CARTRIDGE", "POLY", "XLORA", "LILY", "SHADOW"),
)
_NEVER_MERGED_OPTIONS = (
    *("alora_invocation_tokens", "arrow_config", "layer_replication", "use_qalora"),
)
_OTHER_OPTIONS = (
    *("target_parameters", "megatron_config", "velora_config", "monteclora_config"),
    *("kasa_config", "use_bdlora"),
)
"""With the keys above, these are all that the `_REVIEWED` version of peft has."""

_REVIEWED = (0, 22)
_TRAIN_PLAIN_LORA = "it cannot be merged into the weights, so train a plain LoRA adapter"


@dataclass(frozen=True)
class PeftSettings:
    """The keys of a LoRA adapter's config that are not null, once they are checked.

    A `module` is a layer's name as the adapter spells it, such as `model.layers.0.mlp.up_proj`.
    """

    values: Mapping[str, Any]

    @classmethod
    def read(cls, adapter: Checkpoint) -> "PeftSettings":
        values = {key: it for key, it in adapter.json(ADAPTER_CONFIG).items() if it is not None}
        _refuse_other_kinds(values)
        for key, value in values.items():
            if key in _HONOURED:
                _check_type(key, value)
            elif value and key not in _WITHOUT_EFFECT:
                _refuse_option(key, values.get("peft_version"))
        if values.get("revision") == "unsloth":  # Early versions of Unsloth left their name here.
            del values["revision"]
        settings = cls(values)
        if settings.init not in (*_INITS_THAT_KEEP_THE_BASE, *_INITS_THAT_CAN_BE_REPEATED):
            raise _unsupported(
                f"init_lora_weights={values['init_lora_weights']}",
                "it may change the base in a way that the adapter does not record, so save the"
                " adapter with path_initial_model_for_weight_conversion, or save the merged model"
                " from the training run",
            )
        if values.get("task_type", "CAUSAL_LM") not in _TASK_TYPES:
            raise _unsupported(f"task_type={values['task_type']}", f"use {', '.join(_TASK_TYPES)}")
        return settings

    def is_on(self, key: str) -> bool:
        return bool(self.values.get(key))

    @property
    def init(self) -> str:
        return str(self.values.get("init_lora_weights", True)).lower()

    @property
    def modules_to_save(self) -> list[str]:
        return [str(name) for name in self.values.get("modules_to_save", [])]

    @property
    def changes_the_base(self) -> bool:
        return self.init in _INITS_THAT_CAN_BE_REPEATED

    @property
    def ties_saved_modules(self) -> bool:
        """peft applies `ensure_weight_tying` only to two names, and so not to `wte` or `shared`."""
        listed = {name.rpartition(".")[2] for name in self.modules_to_save}
        return self.is_on("ensure_weight_tying") and bool(listed & {"embed_tokens", "lm_head"})

    def rank(self, module: str) -> int:
        return int(self._patterned("rank_pattern", module, self.values.get("r", 8)))

    def scale(self, module: str) -> float:
        """What the product of the module's two matrices is multiplied by."""
        alpha = self._patterned("alpha_pattern", module, self.values.get("lora_alpha", 8))
        rank = self.rank(module)
        return alpha / (math.sqrt(rank) if self.is_on("use_rslora") else rank)

    def targets(self, module: str) -> bool:
        """Whether peft gives the module a LoRA. It has defaults if the config names no targets."""
        if self._selects("exclude_modules", module):
            return False
        wanted = self.values.get("target_modules", "all-linear")
        if wanted == "all-linear" or (isinstance(wanted, list) and module in wanted):
            return True
        layers = {str(number) for number in as_list(self.values.get("layers_to_transform", []))}
        is_in_layers = not layers or not layers.isdisjoint(module.split("."))
        return is_in_layers and self._selects("target_modules", module)

    def token_indices(self, module: str) -> list[int]:
        """The rows of the module's matrix that were trained. A tied head may have no own entry."""
        indices = self.values.get("trainable_token_indices", [])
        if isinstance(indices, dict):
            own = (rows for name, rows in indices.items() if module.endswith(name))
            indices = next(own, next(iter(indices.values()), []))
        if not isinstance(indices, list) or not all(type(n) is int and n >= 0 for n in indices):
            raise _malformed("trainable_token_indices", "list token ids")
        return indices

    def _patterned(self, key: str, module: str, default: float) -> float:
        """The value of the first pattern under `key` that matches the end of the module's name."""
        for pattern, value in self.values.get(key, {}).items():
            if not isinstance(value, _NUMBER):
                raise _malformed(key, "map names to numbers")
            if _matches(key, rf"(.*\.)?({pattern})", module):
                return value
        return default

    def _selects(self, key: str, module: str) -> bool:
        """A text under `key` is a pattern for the whole name, and a list holds endings."""
        names = self.values.get(key, [])
        if isinstance(names, str):
            return _matches(key, names, module)
        dot = "." if key == "exclude_modules" else ""  # Early peft took any ending as a target.
        endings = [f"{dot}{name}" for name in names]
        return any(f".{it}".endswith(end) for end in endings for it in spellings(module, end))


def _refuse_other_kinds(values: Mapping[str, Any]) -> None:
    if "peft_type" not in values:
        raise BakeError(f"{ADAPTER_CONFIG} has no peft_type: use an adapter that peft saved")
    if (kind := values["peft_type"]) != "LORA":
        cure = _TRAIN_PLAIN_LORA if kind in _NEVER_MERGED else MERGE_WITH_PEFT
        raise _unsupported(f"peft_type={kind}", cure)


def _refuse_option(key: str, peft_version: object) -> None:
    """peft passes over a key that it lacks, and so does a bake, unless it may be a method's option.

    That is so for a switch such as `use_mora`, which a fork of peft has, and for a key that a later
    peft has saved.
    """
    if key in _NEVER_MERGED_OPTIONS:
        raise _unsupported(key, _TRAIN_PLAIN_LORA)
    if key in _OTHER_OPTIONS:
        raise _unsupported(key, MERGE_WITH_PEFT)
    is_switch = key.startswith(("use_", "enable_"))
    if (is_switch or is_later(peft_version, _REVIEWED)) and not is_record(key):
        raise _unsupported(
            key,
            "merge the adapter with the library that trained it, or remove the key if it does not"
            " change what the model computes",
        )


def _check_type(key: str, value: object) -> None:
    if not isinstance(value, _HONOURED[key]):
        types = " or ".join(kind.__name__ for kind in _HONOURED[key])
        raise _malformed(key, f"be of type {types}, not {value!r:.80}")


def _matches(key: str, pattern: str, module: str) -> bool:
    try:
        return any(re.fullmatch(pattern, name) for name in spellings(module, pattern))
    except re.error as error:
        raise _malformed(key, f"hold valid regular expressions ({error})") from error


def _malformed(key: str, rule: str) -> BakeError:
    return BakeError(f"{key} in {ADAPTER_CONFIG} must {rule}: correct it")


def _unsupported(what: str, cure: str) -> BakeError:
    return BakeError(f"{what} in {ADAPTER_CONFIG} is not supported: {cure}")
