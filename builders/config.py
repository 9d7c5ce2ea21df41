"""A family's config dataclass, filled from config.json."""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

from onnxbake.errors import BakeError
from onnxbake.graphs.errors import UnsupportedError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Config = TypeVar("Config", bound="DataclassInstance")


def from_json(kind: type[Config], values: Mapping[str, Any]) -> Config:
    """Take the keys that the dataclass has, and check them. A null counts as left out.

    An integer is a size, and so above 0, unless it is an id or its default is 0.
    """
    hints, given = get_type_hints(kind), {}
    for field in fields(kind):
        name, hint, value = field.name, hints[field.name], values.get(field.name)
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
        given[name] = hint(value)
    return kind(**given)


def refuse_unless(config: Mapping[str, Any], **neutral: object) -> None:
    """Refuse each of these features, unless it is left out or has the value that turns it off."""
    for key, value in neutral.items():
        if config.get(key) not in (None, value):
            raise UnsupportedError(f"{key}={config[key]} in config.json")


def head_size(width: int, heads: int) -> int:
    if width % heads:
        raise BakeError(f"config.json has {heads} heads for a width of {width}: correct it")
    return width // heads
