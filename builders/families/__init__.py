"""Model families, one file each, by the `model_type` in config.json."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from onnxbake.builders.families.t5 import T5
from onnxbake.builders.weights import Weights
from onnxbake.errors import BakeError
from onnxbake.graphs.layers import Layers
from onnxbake.graphs.model import Model
from onnxbake.tensors import as_list

Family: TypeAlias = Callable[[Mapping[str, Any], Weights, Layers], Model]

_FAMILIES: dict[str, tuple[Family, tuple[str, ...]]] = {
    "t5": (T5, ("T5ForConditionalGeneration", "T5WithLMHeadModel")),
    "mt5": (T5, ("MT5ForConditionalGeneration", "T5ForConditionalGeneration")),
}
"""Each family, and the architectures of it that generate text."""

_REFUSED = {
    "quantization_config": "bake the original model",
    "auto_map": "it names the checkpoint's own code, which is never run",
    "pruned_heads": "bake the model from before pruning",
}


def family_for(config: Mapping[str, Any]) -> Family:
    model_type, architectures = config.get("model_type"), as_list(config.get("architectures") or [])
    family, supported = _FAMILIES.get(str(model_type), (None, ()))
    if family is None or not set(architectures) <= set(supported):
        known = " or ".join(names[0] for _, names in _FAMILIES.values())
        found = f"{', '.join(map(str, architectures))} (model_type {model_type})".lstrip()
        raise BakeError(f"the architecture {found} is not supported: use a {known} checkpoint")
    for key, cure in _REFUSED.items():
        if config.get(key):
            raise BakeError(f"{key} in config.json is not supported: {cure}")
    return family
