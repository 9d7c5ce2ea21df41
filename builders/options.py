"""The options of a bake, checked before any weight is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from onnxbake.errors import BakeError
from onnxbake.graphs.layers.fused import FusedLayers
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.parameters import EXPOSED_BY_ALL, PARAMETERS_BY_TASK
from onnxbake.graphs.text.io import Io

_CHOICES = {
    "task": tuple(PARAMETERS_BY_TASK),
    "search": ("contrib", "loop"),
    "tokenizer": ("graph", "extensions"),
    "precision": tuple(PRECISIONS),
    "io": get_args(Io),
}
_PORTABLE = {"search": "loop", "io": "bytes", "tokenizer": "graph"}


@dataclass(frozen=True)
class Options:
    task: str
    search: str | None
    """None leaves the choice to the task."""

    tokenizer: str
    precision: str
    shortlist: bool
    speculation: bool
    io: Io
    portable: bool
    expose: str | Collection[str]
    defaults: Mapping[str, Any]
    preset: str | None
    prefix: str | None
    system: str | None
    chat: bool
    source_lang: str | None
    target_lang: str | None
    variant: str | None

    def __post_init__(self) -> None:
        for option, choices in _CHOICES.items():
            value = getattr(self, option)
            if value not in choices and (option, value) != ("search", None):
                cure = f"use {' or '.join(choices)}"
                raise BakeError(f"this version has no --{option} {value}: {cure}")
        for option, needed in _PORTABLE.items():
            if self.portable and (value := getattr(self, option)) != needed:
                raise BakeError(f"--portable means --{option} {needed}: drop --{option} {value}")
        parameters = PARAMETERS_BY_TASK[self.task]
        for name in self.exposed:
            if name not in parameters:
                cure = (
                    f"use all, none, or {', '.join(parameters)}" if parameters else "drop --expose"
                )
                raise BakeError(f"cannot expose {name!r} in the task {self.task}: {cure}")

    def refuse_generation(self) -> None:
        """For the tasks that generate nothing."""
        given = {
            "--search": self.search == "loop" and not self.portable,
            "--no-shortlist": not self.shortlist,
            "--no-speculation": not self.speculation,
            "--preset": self.preset,
            "--prefix": self.prefix,
            "--system": self.system,
            "--no-chat": not self.chat,
            "--target-lang": self.target_lang,
            "--variant": self.variant,
        }
        for flag, value in given.items():
            if value:
                raise BakeError(f"{flag} is for generating, not the task {self.task}: drop it")

    @property
    def exposed(self) -> list[str]:
        """The parameters that become inputs. `all` may stand beside other names."""
        words = self.expose.split(",") if isinstance(self.expose, str) else self.expose
        released = [name for name in PARAMETERS_BY_TASK[self.task] if name in EXPOSED_BY_ALL]
        groups = {"all": released, "none": []}
        return [name for word in words for name in groups.get(word.strip(), [word.strip()])]

    @property
    def layers(self) -> Layers:
        kind = Layers if self.portable else FusedLayers
        return kind(PRECISIONS[self.precision], self.shortlist)
