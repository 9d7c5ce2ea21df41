"""Weights as constants of the main graph. Each is read, and rounded, only when it is saved."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, Array, DType
from onnxbake.graphs.core.builder import Builder
from onnxbake.graphs.description.transformer import Floats, Weight

Encode: TypeAlias = Callable[[Floats], Sequence[npt.NDArray[Any]]]


def stored(weight: Weight) -> Array:
    return encoded(weight, lambda values: [values], fp32=(FLOAT, weight.shape))[0]


def encoded(weight: Weight, encode: Encode, **parts: tuple[DType, Sequence[int]]) -> list[Array]:
    """The arrays that `encode` makes of a weight. `parts` gives their names, types and shapes."""
    root, unsaved = trace.builder().root, dict[str, npt.NDArray[Any]]()

    def read(part: str) -> ir.TensorProtocol:
        if part not in unsaved:
            unsaved.update(zip(parts, encode(weight.read()), strict=True))
        dtype, shape = parts[part]
        return ir.Tensor(np.ascontiguousarray(unsaved.pop(part), dtype.numpy()).reshape(shape))

    names = {part: f"{weight.name}.{part}" for part in parts}
    for part, (dtype, shape) in parts.items():
        if names[part] not in root.graph.initializers:
            tensor = ir.LazyTensor(partial(read, part), dtype, ir.Shape(shape))
            root.initializer(tensor, names[part], qualify=False)
    return [Array(root.graph.initializers[name]) for name in names.values()]


def at_load() -> AbstractContextManager[None]:
    """Trace into the main graph, where a runtime computes once what depends on weights alone."""
    return trace.building(cast(Builder, trace.builder().root))
