"""Reading config.json, and filling a family's config dataclass from it."""

import re
from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_type_hints

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.errors import BakeError
from onnxbake.graphs.core.errors import UnsupportedError
from onnxbake.tensors import as_list

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Config = TypeVar("Config", bound="DataclassInstance")

_MOST_LABELS = 2**20
_TRAINING_STEP = re.compile(r"checkpoint-(\d+)/(adapter_)?config\.json")


def read_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """The model's config.json. Refuses files that make transformers load another model."""
    if not checkpoint.has("config.json"):
        _refuse_training_run(checkpoint)
    config = checkpoint.json("config.json")
    if "configuration_files" in config:
        raise BakeError(
            "configuration_files in config.json, which picks a config by the version of"
            " transformers, is not supported: copy the right one over config.json, without that key"
        )
    return config


def _refuse_training_run(checkpoint: Checkpoint) -> None:
    """A trainer's output folder may hold no model of its own, but one for each step it saved."""
    if steps := [found[1] for found in map(_TRAINING_STEP.fullmatch, checkpoint.files()) if found]:
        cure = f"give the folder of one of its steps, such as checkpoint-{max(steps, key=int)}"
        raise BakeError(f"{checkpoint.name} is a training run, with no config.json: {cure}")


def architectures(config: Mapping[str, Any]) -> list[str]:
    """The transformers classes that the checkpoint was saved from."""
    return [str(name) for name in as_list(config.get("architectures") or [])]


def name_architecture(config: Mapping[str, Any]) -> str:
    """The model's classes and its type, for a message."""
    found = f"{', '.join(architectures(config))} (model_type {config.get('model_type')})"
    return f"the architecture {found.lstrip()}"


def label_names(config: Mapping[str, Any]) -> list[str]:
    """The name of each of a classifier's labels, with the defaults of transformers."""
    names, count = config.get("id2label"), config.get("num_labels", 2)
    if names is None and isinstance(count, int) and 0 < count <= _MOST_LABELS:
        return [f"LABEL_{number}" for number in range(count)]
    if not isinstance(names, dict) or not names or set(names) != set(map(str, range(len(names)))):
        raise BakeError("id2label in config.json must name the labels 0, 1 and so on: correct it")
    return [str(names[str(number)]) for number in range(len(names))]


def from_json(kind: type[Config], values: Mapping[str, Any]) -> Config:
    """Take the keys that the dataclass has, and check them.

    An integer is a size, and so above 0, unless it is an id or its default is 0. A null turns off
    a switch or a field that may be None, and otherwise counts as left out. The dataclass may have
    an `attribute_map` from aliases to its own names. As in transformers, an alias beats the name
    that it stands for.
    """
    hints = get_type_hints(kind)
    given: dict[str, Any] = {}
    aliases: Mapping[str, str] = getattr(kind, "attribute_map", {})
    keys = {name: alias for alias, name in aliases.items() if values.get(alias) is not None}
    for field in fields(kind):
        name, hint = keys.get(field.name, field.name), hints[field.name]
        value = values.get(name)
        hint, *none = get_args(hint) or [hint]
        if value is None and none and name in values:
            given[field.name] = None
        if value is None and hint is bool and name in values:
            value = False
        if value is None:
            if field.default is MISSING:
                raise BakeError(f"config.json has no {name}: restore the file")
            continue
        if not isinstance(value, (int, float) if hint is float else hint):
            found = f"{hint.__name__}, not {value!r}"
            raise BakeError(f"{name} in config.json must be of type {found}: correct it")
        least = 0 if name.endswith("_id") or field.default == 0 else 1
        if hint is int and value < least:
            raise BakeError(f"{name} in config.json must be at least {least}: correct it")
        given[field.name] = hint(value)
    return kind(**given)


def integers(config: Mapping[str, Any], key: str, default: list[int]) -> list[int]:
    values = default if config.get(key) is None else config[key]
    if not isinstance(values, list) or not all(isinstance(value, int) for value in values):
        raise BakeError(f"{key} in config.json must be a list of integers: correct it")
    return values


def refuse_unless(config: Mapping[str, Any], **neutral: object) -> None:
    """Refuse each of these keys, unless it is left out or has the value that turns it off.

    For example, `refuse_unless(config, add_cross_attention=False)`.
    """
    for key, value in neutral.items():
        if config.get(key) not in (None, value):
            raise UnsupportedError(f"{key}={config[key]} in config.json")


def head_size(width: int, heads: int) -> int:
    """The size of each attention head, for a config that gives only the width and the heads."""
    if width % heads:
        raise BakeError(f"config.json has {heads} heads for a width of {width}: correct it")
    return width // heads
