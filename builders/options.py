"""The options of a bake. Each is declared here, once.

The arguments of `onnxbake.bake`, the flags of `onnxbake build` and the table in the docs all come
from `Options`. A task lists the options that it takes, and refuses the others by name.
"""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args

from onnxbake.errors import BakeError
from onnxbake.graphs import limits
from onnxbake.graphs.description.encoder import PoolingMode
from onnxbake.graphs.layers.quantization.precision import PRECISIONS
from onnxbake.graphs.tasks.encode.parameters import Aggregation

Io: TypeAlias = Literal["both", "text", "bytes"]

FEATURES = ("grammar", "messages", "reasoning", "scores", "stream", "tools")
"""What `--with` can add to a bundle. Each adds inputs, so none is in a default bake."""

_IMPLIED_FEATURES = {
    "reasoning": ("grammar",),
    "scores": ("grammar",),
    "tools": ("grammar", "messages"),
}

_PORTABLE = {"search": "loop", "io": "bytes", "tokenizer": "graph"}
"""What `portable` implies."""


@dataclass(frozen=True)
class Flag:
    """How the command line and the docs present an option."""

    help: str
    """What the flag does. For a switch that is on by default, that is its `--no-` flag."""

    metavar: str | None = None
    choices: tuple[str, ...] = ()
    name: str | None = field(default=None, kw_only=True)
    """For a flag that is not named after its option."""

    repeats: bool = field(default=False, kw_only=True)
    """Whether each use of the flag adds its value to a list."""


@dataclass(frozen=True)
class Options:
    """What to bake, and how. `progress` is called with a few words before each stage."""

    model: str | os.PathLike[str]
    output: str | os.PathLike[str]
    _: KW_ONLY
    task: Annotated[
        str | None, Flag("What the bundle does. The default follows from the architecture.", "NAME")
    ] = None
    features: Annotated[
        str | Collection[str] | None,
        Flag(
            f"Features to add: {', '.join(FEATURES)}. It implies loop search. May be repeated.",
            "NAME,NAME",
            name="--with",
            repeats=True,
        ),
    ] = None
    search: Annotated[
        str | None,
        Flag(
            "The search engine. The default is contrib, unless the model or its beams need loop.",
            choices=("contrib", "loop"),
        ),
    ] = None
    tokenizer: Annotated[
        str,
        Flag(
            "Standard operators (the default), or those of onnxruntime-extensions.",
            choices=("graph", "extensions"),
        ),
    ] = "graph"
    io: Annotated[
        Io | None,
        Flag(
            "String tensors, uint8 tensors of UTF-8, or both (the default).", choices=get_args(Io)
        ),
    ] = None
    portable: Annotated[
        bool, Flag("Use only standard operators. It implies loop search and bytes.")
    ] = False
    precision: Annotated[
        str, Flag("How the weights are stored. The default is fp32.", choices=tuple(PRECISIONS))
    ] = "fp32"
    shortlist: Annotated[
        bool, Flag("Compute all logits from one matrix, with no shortlist of the likeliest.")
    ] = True
    speculation: Annotated[bool, Flag("Turn off speculative decoding.")] = True
    draft: Annotated[
        str | os.PathLike[str] | None,
        Flag(
            "A smaller model of the same vocabulary, to draft tokens. It implies loop search.",
            "MODEL",
        ),
    ] = None
    expose: Annotated[
        str | Collection[str],
        Flag(
            "The parameters to make inputs. The default is all. The others keep their defaults.",
            "all|none|NAME,NAME",
        ),
    ] = "all"
    defaults: Annotated[
        Mapping[str, Any] | None,
        Flag(
            "A default to bake, such as num_beams=4 or suppress_tokens=3,7. May be repeated.",
            "NAME=VALUE",
            name="--set",
        ),
    ] = None
    input_limit: Annotated[
        int | None,
        Flag(
            "The most tokens that the model reads of a text. The default is"
            f" {limits.PROMPT_TOKENS}, or {limits.INPUT_TOKENS} for an encoder and for an export.",
            "N",
        ),
    ] = None
    preset: Annotated[
        str | None,
        Flag("An entry of the checkpoint's task_specific_params, such as summarization.", "NAME"),
    ] = None
    prefix: Annotated[
        str | None, Flag("Text to put before every input. It replaces a preset's.", "TEXT")
    ] = None
    system: Annotated[str | None, Flag("A system message for the chat template.", "TEXT")] = None
    template_options: Annotated[
        Mapping[str, Any] | None,
        Flag(
            "A variable of the chat template, such as enable_thinking=false. May be repeated.",
            "NAME=VALUE",
            name="--template-option",
        ),
    ] = None
    chat: Annotated[bool, Flag("Leave the chat template out.")] = True
    source_lang: Annotated[
        str | None, Flag("The language to translate from, such as eng_Latn.", "CODE")
    ] = None
    target_lang: Annotated[str | None, Flag("The language to translate into.", "CODE")] = None
    pooling: Annotated[
        PoolingMode | None,
        Flag(
            "How a plain encoder's hidden states become an embedding. The default is mean, or"
            " lasttoken for a decoder.",
            choices=get_args(PoolingMode),
        ),
    ] = None
    dimensions: Annotated[
        int | None, Flag("Keep only the first values of each embedding.", "N")
    ] = None
    normalize: Annotated[
        bool, Flag("Scale each embedding to the length 1, after any --dimensions.")
    ] = False
    prompts: Annotated[
        Mapping[str, str] | None,
        Flag(
            "Text that a call can put before a text or a query, by name. May be repeated.",
            "NAME=TEXT",
            name="--prompt",
        ),
    ] = None
    aggregation: Annotated[
        Aggregation | None,
        Flag(
            "How a word gets its entity label from its tokens. The default is first, and simple"
            " labels each token alone.",
            choices=get_args(Aggregation),
        ),
    ] = None
    variant: Annotated[
        str | None, Flag("Which files of an Optimum export to bake, such as q4f16.", "NAME")
    ] = None
    adapter: Annotated[
        str | os.PathLike[str] | None,
        Flag("A LoRA adapter to merge into MODEL, as a hub id or a folder.", "ADAPTER"),
    ] = None
    tokenizer_from: Annotated[
        str | os.PathLike[str] | None,
        Flag("Take the tokenizer and the chat template from this hub id or folder.", "MODEL"),
    ] = None
    revision: Annotated[str | None, Flag("A branch, tag or commit on the hub.", "NAME")] = None
    progress: Callable[[str], object] | None = None

    def __post_init__(self) -> None:
        for option in DECLARED:
            value, choices = getattr(self, option.name), option.flag.choices
            if choices and value != option.default and value not in choices:
                cure = f"use {' or '.join(choices)}"
                raise BakeError(f"this version has no {option.spelling} {value}: {cure}")
        for name, needed in _PORTABLE.items():
            if self.portable and (value := getattr(self, name)) not in (None, needed):
                raise BakeError(f"--portable means --{name} {needed}: drop --{name} {value}")
        limit, most = self.input_limit, limits.TEXT_BYTES
        if limit is not None and not (isinstance(limit, int) and 1 <= limit <= most):
            raise BakeError(f"--input-limit must be from 1 to {most}, not {limit!r}")
        for name in self.feature_names:
            if name not in FEATURES:
                cure = f"use --with {' or '.join(FEATURES)}"
                raise BakeError(f"this version has no feature {name!r}: {cure}")

    @property
    def feature_names(self) -> list[str]:
        """`features` as a sorted list of names, however they were grouped, with those implied."""
        groups = [self.features] if isinstance(self.features, str) else self.features or ()
        names = {name.strip() for group in groups for name in str(group).split(",")} - {""}
        return sorted(names.union(*(_IMPLIED_FEATURES.get(name, ()) for name in names)))

    @property
    def text_io(self) -> Io:
        """`io`, with its default filled in."""
        return self.io or ("bytes" if self.portable else "both")

    def given(self) -> list["Option"]:
        """The options that are set to other than their default, and to nothing empty."""

        def is_given(option: Option) -> bool:
            value = getattr(self, option.name)
            if option.name == "search":  # Every task has always accepted the default engine.
                return bool(value == "loop" and not self.portable)
            is_empty = value is None or (isinstance(value, Collection) and not value)
            return bool(value != option.default and not is_empty)

        return list(filter(is_given, DECLARED))

    def report(self, stage: str) -> None:
        if self.progress is not None:
            self.progress(stage)


class Option(NamedTuple):
    """A field of `Options` that the command line has a flag for."""

    name: str
    default: object
    flag: Flag

    @property
    def spelling(self) -> str:
        """The flag as it is typed. That of a switch which is on by default turns it off."""
        start = "--no-" if self.default is True else "--"
        return self.flag.name or start + self.name.replace("_", "-")

    @property
    def metavar(self) -> str | None:
        return self.flag.metavar or "|".join(self.flag.choices) or None


DECLARED = [
    Option(each.name, each.default, flag)
    for each in fields(Options)
    for flag in getattr(each.type, "__metadata__", ())
]
