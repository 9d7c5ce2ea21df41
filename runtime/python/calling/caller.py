"""`Caller`, which makes the input tensors of one call of a bundle's graph, and runs it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime

from onnxbake import out_of_memory, tensors
from onnxbake.calling.cancellation import Cancellation, raise_if_cancelled
from onnxbake.calling.tool_feeds import TOOL_PARAMETERS, tool_feeds
from onnxbake.errors import BundleError, InputError, one_line
from onnxbake.grammar.feeds import CONSTRAINTS, constraint_feeds
from onnxbake.opening.open_file import OpenFile
from onnxbake.opening.session import failed_check, run_options
from onnxbake.tensors import Tensor, Tensors


class Caller:
    """Calls the graph for `Bundle`, `Stream` and `Conversation`. It keeps nothing between calls."""

    def __init__(
        self,
        session: onnxruntime.InferenceSession,
        metadata: Mapping[str, Any],
        mapped: OpenFile | None,
    ) -> None:
        self.metadata = metadata
        self._session = session
        self._mapped = mapped
        inputs, outputs = session.get_inputs(), session.get_outputs()
        self._types = {item.name: item.type for item in inputs}
        self._not_given = {item.name: tensors.empty(item.type, len(item.shape)) for item in inputs}
        self._state = {f"next_{name}": name for name in self._types if name.startswith("state.")}
        names = [item.name for item in outputs if item.name not in self._state]
        # A text is read from its twin of bytes, so ONNX Runtime need not convert the strings.
        self._outputs = [name for name in names if f"{name}_utf8" not in names]
        self._uncancelled = run_options()
        plain_names = dict.fromkeys(name.removesuffix("_utf8") for name in self._types)
        named = {*metadata["inputs"]["parameter"], *metadata["inputs"]["list"]}
        self.parameters = [name for name in plain_names if name in named]

    def require(self, task: str, *features: str) -> None:
        """Raises unless the bundle was baked for this task, and with these features."""
        if (baked_task := self.metadata["task"]) != task:
            cure = f"call Bundle.{self.metadata['method']}, or bake with --task {task}"
            raise BundleError(f"this bundle's task is {baked_task}: {cure}")
        if missing := [name for name in features if name not in self.metadata["features"]]:
            problem = f"this bundle lacks the feature {' and the feature '.join(missing)}"
            raise BundleError(f"{problem}: bake it with --with {','.join(missing)}")

    def parameter_feeds(
        self, parameters: Mapping[str, Any], *, streams: bool = False
    ) -> dict[str, Tensor]:
        """Returns a tensor for each parameter that is not None. Only a stream takes all of them."""
        given = {name: value for name, value in parameters.items() if value is not None}
        if "chunk_tokens" in given:
            if not streams:
                raise InputError("chunk_tokens is only for a stream: leave it out, or call stream")
            self.require("generate", "stream")
        feeds = {}
        if constraints := {name: given.pop(name) for name in CONSTRAINTS if name in given}:
            self.require("generate", "grammar")
            feeds = constraint_feeds(constraints)
        if tools := {name: given.pop(name) for name in TOOL_PARAMETERS if name in given}:
            self.require("generate", "tools")
            feeds |= tool_feeds(tools)
        if "labels" in given:
            feeds |= self._label_feeds(given.pop("labels"))
        for name, value in given.items():
            if name not in self.parameters:
                takes = f"it takes {', '.join(self.parameters) or 'none'}"
                cure = "check the name, or bake with --expose"
                raise InputError(f"{name} is not a parameter of this bundle ({takes}): {cure}")
            values = tensors.as_list(value)
            if not values and name in self.metadata["inputs"]["list"]:
                # An empty tensor would keep the baked list. This value clears it.
                values = [""] if self._types[name] == "tensor(uint8)" else [-1]
            if name == "seed" and len(values) != 1:
                raise InputError("seed takes one value: give an integer, or leave it out")
            feeds[name] = tensors.to_tensor(name, values, self._types[name])
        return feeds

    def with_seed(self, feeds: Tensors, rows: int = 1) -> dict[str, Tensor]:
        """Returns the feeds with fresh seeds, unless one is given or baked, or none is taken.

        Each of the `rows` gets its own if the graph takes that many, so that equal texts differ.
        """
        if "seed" in feeds or "seed" not in self._types or "seed" in self.metadata["defaults"]:
            return {**feeds}
        count = rows if 1 <= rows <= self.metadata["batch"]["seeds"] else 1
        return {**feeds, "seed": np.frombuffer(os.urandom(8 * count), np.int64)}

    def text_feeds(self, name: str, rows: Sequence[bytes]) -> dict[str, Tensor]:
        """Returns the tensor of one text input, as UTF-8 bytes if the bundle takes those."""
        if f"{name}_utf8" in self._types:
            return {f"{name}_utf8": tensors.padded(rows)}
        return {name: np.array([row.decode() for row in rows], object)}

    def run(
        self, feeds: Tensors, cancellation: Cancellation | None, *, with_state: bool = False
    ) -> Tensors:
        """Returns the outputs. An input that `feeds` lacks is fed empty."""
        names = [*self._outputs, *self._state] if with_state else self._outputs
        options = cancellation._options if cancellation else self._uncancelled
        self._check_weights()
        try:
            values = self._session.run(names, {**self._not_given, **feeds}, options)
        except Exception as error:
            if cancellation:
                raise_if_cancelled(cancellation)
            if out_of_memory.caused(error):
                raise out_of_memory.in_a_call(self.metadata["task"]) from error
            fallback = BundleError(f"ONNX Runtime failed: {one_line(error)}")
            raise failed_check(error) or fallback from error
        self._check_weights()  # A write during the call may have changed its results.
        return dict(zip(names, values, strict=True))

    def next_state(self, outputs: Tensors) -> Tensors:
        """Returns the state among `outputs` as the next call's inputs. No array is copied."""
        return {name: outputs[output] for output, name in self._state.items()}

    def _label_feeds(self, labels: Sequence[object]) -> dict[str, Tensor]:
        if "labels" not in self.parameters:
            cure = "leave them out, or bake with --task zero-shot-classification"
            raise BundleError(f"this bundle takes no labels: {cure}")
        return self.text_feeds("labels", tensors.encoded("labels", labels))

    def _check_weights(self) -> None:
        if self._mapped:
            self._mapped.check_unchanged()
