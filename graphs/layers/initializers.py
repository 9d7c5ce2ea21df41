"""Turns weights into initializers of the main graph, without reading them.

Each initializer is a lazy tensor. Its weight is read, and quantized if need be, only when the
bundle is saved, so that a bake does not hold the whole model in memory. Initializers are named
after their weight, so a weight that several layers use in the same form is stored once.
"""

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
"""Converts a weight's values to the arrays that are stored for it, such as codes and scales."""


def stored(weight: Weight) -> Array:
    """Return `weight` as an fp32 initializer."""
    return encoded(weight, lambda values: [values], fp32=(FLOAT, weight.shape))[0]


def encoded(weight: Weight, encode: Encode, **parts: tuple[DType, Sequence[int]]) -> list[Array]:
    """Return one initializer for each array that `encode` makes of `weight`.

    `parts` gives the name, type and shape of each array, in the order in which `encode` returns
    them. The arrays are cast and reshaped to match. Two encodings of one weight must use different
    names, as in `encoded(weight, to_int8, int8=(INT8, shape), int8_scales=(FLOAT, [rows]))`.
    """
    root = trace.builder().root
    # `encode` makes all parts at once. Each waits here until it is saved, and is then dropped.
    unsaved: dict[str, npt.NDArray[Any]] = {}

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
    """Add the nodes of a `with` block to the main graph, even while a subgraph is traced.

    Use it for nodes that depend only on weights. The runtime folds those into constants when it
    loads the model, so they do not run at each step.
    """
    return trace.building(cast(Builder, trace.builder().root))
