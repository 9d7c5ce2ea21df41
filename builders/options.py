"""The options of a bake, checked before any weight is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from onnxbake.errors import BakeError
from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.parameters import PARAMETERS_BY_TASK
from onnxbake.graphs.text.edges import Io

_CHOICES = {
    "task": tuple(PARAMETERS_BY_TASK),
    "search": ("contrib",),
    "tokenizer": ("graph", "extensions"),
    "precision": ("fp32",),
    "io": get_args(Io),
}


@dataclass(frozen=True)
class Options:
    task: str
    search: str
    tokenizer: str
    precision: str
    io: Io
    expose: str | Collection[str]
    defaults: Mapping[str, Any]
    preset: str | None
    prefix: str | None
    variant: str | None = None
    portable: bool = False

    def __post_init__(self) -> None:
        for option, choices in _CHOICES.items():
            if (value := getattr(self, option)) not in choices:
                cure = f"use {' or '.join(choices)}"
                raise BakeError(f"this version has no --{option} {value}: {cure}")
        parameters = PARAMETERS_BY_TASK[self.task]
        for name in self.exposed:
            if name not in parameters:
                cure = (
                    f"use all, none, or {', '.join(parameters)}" if parameters else "drop --expose"
                )
                raise BakeError(f"cannot expose {name!r} in the task {self.task}: {cure}")

    def refuse_template(self) -> None:
        """For the tasks that generate nothing."""
        for flag, value in {"--preset": self.preset, "--prefix": self.prefix}.items():
            if value:
                raise BakeError(f"the task {self.task} has no template: drop {flag}")

    @property
    def exposed(self) -> list[str]:
        if not isinstance(self.expose, str):
            return list(self.expose)
        named = {"all": list(PARAMETERS_BY_TASK[self.task]), "none": []}
        return named.get(self.expose, [name.strip() for name in self.expose.split(",")])

    @property
    def layers(self) -> Layers:
        return Layers() if self.portable else FusedLayers()
