"""Reading an adapter's tensors, and sorting them by the weight that each of them changes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from onnxbake.builders.checkpoint.adapters.names import has_row_per_token, is_for_images
from onnxbake.builders.checkpoint.adapters.settings import (
    ADAPTER_CONFIG,
    MERGE_WITH_PEFT,
    PeftSettings,
)
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.checkpoint.stored import Stored
from onnxbake.builders.checkpoint.weight_files import first_present, open_file
from onnxbake.errors import BakeError

_FILES = ("adapter_model.safetensors", "adapter_model.bin")
"""In the order in which peft looks for them."""

_ROLES = {
    "lora_A.weight": "A",
    "lora_B.weight": "B",
    "lora_embedding_A": "embedding_A",
    "lora_embedding_B": "embedding_B",
    "lora_magnitude_vector": "magnitude",
    "lora_magnitude_vector.weight": "magnitude",
    "lora_B.bias": "bias",
    "trainable_tokens_delta": "tokens",
}
"""What each ending of a tensor's name stands for. Any other tensor is a whole weight."""

_PEFT_WRAPPERS = re.compile(r"\.(base_layer|token_adapter)(?=\.)")
_COPY = re.compile(r"(.+?\.)(original_module|modules_to_save)\..+")

ONE_RUN = "use the config and the weights of one adapter"


@dataclass
class Change:
    """All that an adapter holds for one weight. The parts apply in the order of these fields."""

    name: str
    """The weight's name, as the adapter spells it."""

    saved: Stored | None = None
    """Values that replace those of the base."""

    lora: dict[str, Stored] = field(default_factory=dict)
    """The tensors of a LoRA, by their roles in `_ROLES`."""

    tokens: Stored | None = None
    """The rows that `trainable_token_indices` names. They replace the old ones."""

    @property
    def module(self) -> str:
        return self.name.rpartition(".")[0]


def read_changes(adapter: Checkpoint, settings: PeftSettings) -> list[Change]:
    """The changes, checked against the adapter's own config. No values are read yet."""
    changes: dict[str, Change] = {}
    for key, tensor in _without_copies(_open(adapter)).items():
        name = _PEFT_WRAPPERS.sub("", key.removeprefix("base_model.model."))
        role = None
        if ending := next((it for it in _ROLES if name.endswith(f".{it}")), None):
            role = _ROLES[ending]
            name = name.removesuffix(ending) + ("bias" if role == "bias" else "weight")
        elif ".lora_" in name:
            problem = f"{adapter.name} holds {key}, which peft would not load"
            raise BakeError(f"{problem}: save the adapter with its model's save_pretrained")
        change = changes.setdefault(name, Change(name))
        if role is None:
            change.saved = tensor
        elif role == "tokens":
            change.tokens = tensor
        else:
            change.lora[role] = tensor
    for change in changes.values():
        if is_for_images(change.name):  # It is left out with the base's vision tower.
            continue
        if any(len(matrix.shape) > 2 for matrix in change.lora.values()):
            problem = f"{change.module} is a convolution, and a LoRA on one is not supported"
            raise BakeError(f"{problem}: {MERGE_WITH_PEFT}")
        if misfit := _misfit(change, changes, settings):
            where = f"the weights of {adapter.name} do not fit its {ADAPTER_CONFIG}"
            raise BakeError(f"{where} ({change.module} {misfit}): {ONE_RUN}")
    if settings.is_on("trainable_token_indices") and not any(c.tokens for c in changes.values()):
        raise BakeError(f"{adapter.name} has no rows for its trainable_token_indices: {ONE_RUN}")
    return list(changes.values())


def _open(adapter: Checkpoint) -> dict[str, Stored]:
    if not (files := first_present(adapter, _FILES)):
        cure = "copy or download the whole adapter"
        raise BakeError(f"{adapter.name} has no {' or '.join(_FILES)}: {cure}")
    tensors = open_file(path := adapter.path(files[0]))
    if not tensors or any(0 in tensor.shape for tensor in tensors.values()):
        cause = f"{path} holds no values, as when a sharded training run does not gather them"
        raise BakeError(f"{cause}: save the adapter again")
    if name := next((name for name, it in tensors.items() if not it.is_float), None):
        problem = f"{path} has a quantized weight, {name} ({tensors[name].dtype})"
        raise BakeError(f"{problem}: save the adapter in floating point")
    return tensors


def _without_copies(tensors: Mapping[str, Stored]) -> dict[str, Stored]:
    """peft may also save the two copies that it keeps of a module in `modules_to_save`.

    One is the untrained module, and the other is saved under the module's own name too.
    """
    own = [key for key in tensors if not _COPY.fullmatch(key)]

    def is_copy(key: str) -> bool:
        found = _COPY.fullmatch(key)
        return found is not None and any(other.startswith(found[1]) for other in own)

    return {key: tensor for key, tensor in tensors.items() if not is_copy(key)}


def _misfit(change: Change, changes: Mapping[str, Change], settings: PeftSettings) -> str | None:
    """How the change contradicts the config, as the end of a sentence about its module."""
    module, lora = change.module, change.lora
    if change.tokens and change.tokens.shape[:-1] != (len(settings.token_indices(module)),):
        return "has not one row for each of the trainable_token_indices"
    if not lora:
        return None
    if "bias" in lora:
        weight = changes.get(f"{module}.weight")
        is_expected = settings.is_on("lora_bias") and weight is not None and weight.lora
        return None if is_expected else "has a stray lora_B.bias"
    follows_embedding = settings.is_on("ensure_weight_tying") and has_row_per_token(change.name)
    if not (settings.targets(module) or follows_embedding):
        return "is not among the target_modules"
    if ("magnitude" in lora) != settings.is_on("use_dora"):
        return "must have a lora_magnitude_vector exactly if use_dora is on"
    if settings.is_on("lora_bias") and f"{module}.bias" not in changes:
        return "has no lora_B.bias, although lora_bias is on"
    pair = [lora[role] for role in sorted(lora.keys() - {"magnitude"})]
    if lora.keys() - {"magnitude"} not in ({"A", "B"}, {"embedding_A", "embedding_B"}):
        return "lacks its lora_A or its lora_B"
    if any(len(matrix.shape) != 2 for matrix in pair):
        return "has a lora_A or a lora_B that is no matrix"
    ranks = {pair[0].shape[0], pair[1].shape[1]}
    if ranks != {settings.rank(module)}:
        return f"has the rank {max(ranks)} instead of {settings.rank(module)}"
    return None
