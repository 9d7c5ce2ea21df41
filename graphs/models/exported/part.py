"""Wraps one exported graph, so that any stretch of it can be traced into the bundle."""

from collections.abc import Collection, Mapping, Sequence

import onnx_ir as ir

from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.core.flow import downstream, upstream
from onnxbake.graphs.models.exported import rewrites
from onnxbake.graphs.models.exported.inline import Inliner

_PAST, _PRESENT = "past_key_values.", "present."
_POSITIONWISE_OPS = ("Add", "Cast", "Div", "Identity", "MatMul", "MatMulNBits", "Mul", "Tanh")


class ExportError(Exception):
    """A graph is not laid out as Optimum's are. The message says how."""


class Part:
    """An encoder or decoder graph of an export, from the file `name`.

    Its methods refer to values by name. Creating it rewrites `graph` in place.
    """

    def __init__(self, name: str, graph: ir.Graph) -> None:
        head_input = _head_input(graph)
        rewrites.tie_head_to_embedding(graph)
        rewrites.widen_exponents(graph)
        rewrites.make_names_unique(graph)
        self.name = name
        self.graph = graph
        self.head_input = str(head_input.name) if head_input else "logits"
        self.values = ir.convenience.create_value_mapping(graph, include_subgraphs=False)
        self.outputs = [str(value.name) for value in graph.outputs]
        used = upstream(graph.outputs)
        self.inputs = [str(x.name) for x in graph.inputs if x in used and not x.is_initializer()]

    @property
    def pasts(self) -> list[str]:
        """The names of the KV cache inputs."""
        return [name for name in self.inputs if name.startswith(_PAST)]

    def expect(self, inputs: Collection[str], outputs: Collection[str]) -> None:
        """Refuse a graph that needs more than these inputs, or that lacks one of the outputs."""
        if unknown := [name for name in self.inputs if name not in inputs]:
            raise ExportError(f"{self.name} has the unknown input {unknown[0]}")
        if missing := [name for name in outputs if name not in self.outputs]:
            raise ExportError(f"{self.name} has no output {missing[0]}")

    def inputs_needed(self, wanted: Sequence[str], given: Sequence[str]) -> list[str]:
        """Return those of the `given` values that `run` would read to compute the `wanted` ones."""
        needed = upstream(self._named(wanted), set(self._named(given)))
        return [name for name in given if self.values.get(name) in needed]

    def affected_by(self, *names: str) -> set[ir.Value]:
        return downstream(self.graph, self._named(names))

    def depends_on(self, name: str) -> bool:
        """Return whether the contents of this input, and not only its shape, reach an output."""
        return not self.affected_by(name).isdisjoint(self.graph.outputs)

    def run(self, given: Mapping[str, Array], wanted: Mapping[str, int]) -> list[Array]:
        """Trace only the nodes that lead to the `wanted` values, and return those as float32.

        `wanted` maps each name to its rank. `given` may hold inner values as well as inputs, and
        names that the graph lacks are ignored. Its arrays are cast to the types that the graph has.
        """
        known = {
            self.values[name]: array.astype(self.values[name].dtype or array.dtype).value
            for name, array in given.items()
            if name in self.values
        }
        needed = upstream(self._named(wanted), known) - known.keys()
        inliner = Inliner(self.name.rpartition("/")[2].removesuffix(".onnx"), known)
        nodes = (node for node in self.graph if not needed.isdisjoint(node.outputs))
        inliner.copy_nodes(nodes, trace.builder().graph)
        return [
            Array(inliner.copy_of(value)).declare(value.dtype or FLOAT, rank).astype(FLOAT)
            for value, rank in zip(self._named(wanted), wanted.values(), strict=True)
        ]

    def _named(self, names: Collection[str]) -> list[ir.Value]:
        return [self.values[name] for name in names if name in self.values]


def present(past: str) -> str:
    """Return the name of the cache output that goes with a cache input."""
    return _PRESENT + past.removeprefix(_PAST)


def _head_input(graph: ir.Graph) -> ir.Value | None:
    """Return the hidden states that the output layer reads.

    It walks back from the logits to the last matmul, through nodes that treat each position alone.
    """
    value = next((value for value in graph.outputs if value.name == "logits"), None)
    while value and (node := value.producer()) and node.op_type in _POSITIONWISE_OPS:
        varying = [
            x for x in filter(None, node.inputs) if not upstream([x]).isdisjoint(graph.inputs)
        ]
        if len(varying) != 1:
            break
        value = varying[0]
        if node.op_type.startswith("MatMul"):
            break
    return value
