"""Stores each constant once, in the main graph."""

import hashlib
from typing import Any, TypeAlias

import numpy.typing as npt
import onnx_ir as ir

Content: TypeAlias = npt.NDArray[Any]

MAX_SMALL_SIZE = 8
"""A constant with up to this many elements is small. ONNX Runtime merges those that are equal."""


def content_of(value: ir.Value | None) -> Content | None:
    """Return the numbers of a constant that is in memory. A weight is not, until it is saved."""
    tensor = None if value is None else value.const_value
    return tensor.numpy() if isinstance(tensor, ir.Tensor) else None


def is_small(value: ir.Value) -> bool:
    return value.const_value is not None and value.const_value.size <= MAX_SMALL_SIZE


class Constants:
    """The constants of a main graph, by their content. Creating this merges the small ones."""

    def __init__(self, graph: ir.Graph) -> None:
        self._graph = graph
        self._by_name: dict[str, ir.Value] = {}
        for value in list(graph.initializers.values()):
            if is_small(value) and (content := content_of(value)) is not None:
                first = self._by_name.setdefault(_name_for(content), value)
                if first is not value and not value.is_graph_output():
                    value.replace_all_uses_with(first)

    def holding(self, content: Content) -> ir.Value:
        """Return an initializer with this content."""
        name = _name_for(content)
        if name not in self._by_name:
            self._by_name[name] = ir.val(name, const_value=ir.tensor(content))
            self._graph.register_initializer(self._by_name[name])
        return self._by_name[name]


def _name_for(content: Content) -> str:
    digest = hashlib.sha256(f"{content.dtype}{content.shape}".encode() + content.tobytes())
    return f"folded_{digest.hexdigest()[:16]}"
