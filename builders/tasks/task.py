"""`Task`: all that `bake` and the commands know about one kind of bundle."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from onnxbake.builders.tasks.batching import BatchRule
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError
from onnxbake.graphs.parameters import Parameter

if TYPE_CHECKING:
    from onnxbake.builders.checkpoint.folder import Checkpoint
    from onnxbake.builders.options import Options
    from onnxbake.builders.tasks.comparison import Verifier

Outputs: TypeAlias = dict[str, Any]
"""One result, by output name."""

_OPTIONS_OF_EVERY_TASK = (
    "task",
    "tokenizer",
    "io",
    "portable",
    "expose",
    "source_lang",
    "revision",
    "adapter",
    "tokenizer_from",
)


class Traits(NamedTuple):
    """What decides the default task of a checkpoint."""

    architectures: Sequence[str]
    """The transformers classes that it was saved from."""

    label_count: int = 0
    is_embedder: bool = False
    """Whether it is a bare encoder, or a `SentenceTransformer`. That alone then decides."""

    is_reranker: bool = False
    """Whether it is a `CrossEncoder` without a classifier's head. That too decides alone."""

    def has_class(self, ending: str) -> bool:
        return any(ending in name for name in self.architectures)


class Task(ABC):
    """`bake` and the commands ask a task, and never branch on its name.

    A subclass is in `task.py` of its own package. Every command imports every task, so the slow
    `build.py` and `verifier.py` of that package are imported only when they are needed.
    """

    name: ClassVar[str]
    """As in `--task` and in a bundle's metadata."""

    method: ClassVar[str]
    """The method of the wrappers' `Bundle` that calls it."""

    text_inputs: ClassVar[Mapping[str, str]]
    """The one or two text inputs, each with an example. The second one names its own flags."""

    other_data_inputs: ClassVar[Sequence[str]] = ()
    """The inputs beside the texts that a wrapper fills from a method's own arguments."""

    required_lists: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The lists of texts that each call must give for all its rows, each with an example."""

    is_second_optional: ClassVar[bool] = False
    """Whether a row may lack the second text input, which is then empty."""

    main_output: ClassVar[str]
    """The output of `call` that `run` shows."""

    side_outputs: ClassVar[Sequence[str]] = ()
    """Those that `run` shows beside it, even without `--json`."""

    entry_columns: ClassVar[Mapping[str, str]] = {}
    """If the main output is a list of records: the column of a table for each of their fields."""

    printed_tensors: ClassVar[Sequence[str]] = ()
    """The graph's outputs that the calls of `inspect` print, if they are not the main output.

    Several must be texts with the same rows, which are printed side by side.
    """

    batch_size: ClassVar[int] = 16
    """How many rows `run` passes to `call` at a time, by default."""

    verifier_class: ClassVar[str]
    """The name of the `Verifier` in the package's `verifier.py`."""

    source_library: ClassVar[str] = "transformers"
    """What `verify` compares a bundle with."""

    agreement: ClassVar[str] = "tokens or answers are what fp32 picks there"
    """What `verify` counts for a quantized bundle, as the end of a sentence."""

    needs_model: ClassVar[bool] = True
    """Whether it reads more of a checkpoint than the tokenizer."""

    options: ClassVar[Sequence[str]] = ()
    """The fields of `Options` that it takes, beside those that every task takes."""

    parameters: ClassVar[Mapping[str, Parameter]] = {}
    """What a caller may give, if the bake has exposed it."""

    metavars: ClassVar[Mapping[str, str]] = {}
    """What `--help` calls a parameter's value, where the word for its kind would mislead."""

    exposed_by_default: ClassVar[Sequence[str]] = ()
    """What `--expose all` means. Once a task is released, this must never grow.

    A raw caller has to feed every input, so one more would break that caller at the next bake. A
    later parameter becomes an input only if `--expose` names it.
    """

    @property
    def second_input(self) -> str | None:
        return next(iter([*self.text_inputs][1:]), None)

    @property
    def example(self) -> dict[str, str]:
        """An example of each text input that a call cannot do without."""
        return dict([*self.text_inputs.items()][: 1 if self.is_second_optional else 2])

    @abstractmethod
    def fits(self, traits: Traits) -> bool:
        """Whether it is the default task for such a checkpoint."""

    @abstractmethod
    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        """The results of each row. `texts` has a list for each text input.

        `keywords` are the parameters and a `cancellation`, as the wrapper takes them.
        """

    def build(self, checkpoint: Checkpoint, options: Options) -> dict[str, Any]:
        """Trace the task into the current graph, and return its part of the metadata.

        That must hold `engine`, `precision`, `defaults` and `limits`, which the commands read.
        """
        return dict(self._in_package("build", "build")(checkpoint, options, self))

    def verifier(self, bundle: Bundle, checkpoint: Checkpoint) -> Verifier:
        """What compares the bundle with the source library."""
        verifier: Verifier = self._in_package("verifier", self.verifier_class)(bundle, checkpoint)
        return verifier

    def _in_package(self, module: str, name: str) -> Any:
        package = type(self).__module__.rpartition(".")[0]
        return getattr(import_module(f"{package}.{module}"), name)

    def batch_rule(self, metadata: Mapping[str, Any]) -> BatchRule:
        """How a wrapper splits a long list. `metadata` is what `build` returned."""
        return BatchRule()

    def calling_facts(self, inputs: Iterable[str], metadata: Mapping[str, Any]) -> dict[str, Any]:
        """The metadata that tells a wrapper how to call a graph with these inputs.

        The name of a `_utf8` twin or of a part of the state tells its role, so it is not listed.
        """
        roles: dict[str, list[str]] = {"data": [], "list": [], "parameter": []}
        for name in dict.fromkeys(name.removesuffix("_utf8") for name in inputs):
            if name in (*self.text_inputs, *self.other_data_inputs):
                roles["data"].append(name)
            elif name in self.parameters and self.parameters[name].kind in ("ids", "strings"):
                roles["list"].append(name)
            elif not name.startswith("state."):
                roles["parameter"].append(name)
        batch = self.batch_rule(metadata)._asdict()
        return {"method": self.method, "inputs": roles, "batch": batch}

    def vector_size(self, bundle: Bundle) -> int | None:
        """The length of the main output, if that is a vector, which `run` can write to `.npy`."""
        return None

    def try_out(self, bundle: Bundle) -> None:
        """Call a bundle that was just written. If this raises, the bundle is not kept."""
        self.call(
            bundle, *([example] for example in self.text_inputs.values()), **self.required_lists
        )

    def check_options(self, options: Options) -> None:
        """Refuse an option or a parameter that this task does not have."""
        for name in self.exposed(options):
            if name not in self.parameters:
                known = ", ".join(self.parameters)
                cure = f"use all, none, or {known}" if known else "drop --expose"
                raise BakeError(f"cannot expose {name!r} in the task {self.name}: {cure}")
        for option in options.given():
            if option.name not in (*_OPTIONS_OF_EVERY_TASK, *self.options):
                raise BakeError(f"the task {self.name} has no use for {option.spelling}: drop it")

    def exposed(self, options: Options) -> list[str]:
        """The parameters that become inputs. `all` may stand beside other names."""
        words = options.expose.split(",") if isinstance(options.expose, str) else options.expose
        groups = {"all": self.exposed_by_default, "none": ()}
        return [name for word in words for name in groups.get(word.strip(), [word.strip()])]
