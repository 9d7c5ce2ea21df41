"""A family's config dataclass, filled from config.json."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_type_hints

from onnxbake.errors import BakeError

Config = TypeVar("Config")


def from_json(kind: type[Config], values: Mapping[str, Any]) -> Config:
    """Take the keys that the dataclass has, and check their types."""
    fields = {name: hint for name, hint in get_type_hints(kind).items() if name in values}
    for name, hint in fields.items():
        if not isinstance(values[name], (int, float) if hint is float else hint):
            found = f"{hint.__name__}, not {values[name]!r}"
            raise BakeError(f"{name} in config.json must be of type {found}: correct it")
    return kind(**{name: hint(values[name]) for name, hint in fields.items()})
