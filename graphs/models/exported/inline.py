"""Copies the nodes of an exported graph into the graph that is being traced."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping

import onnx_ir as ir

from onnxbake.graphs.core import trace


class Inliner:
    """Makes one copy of some nodes, under new names that start with `name`.

    `given` maps values of the exported graph to the traced values that replace them.
    """

    def __init__(self, name: str, given: Mapping[ir.Value, ir.Value]) -> None:
        self._prefix = trace.unique(name)
        self._copies = dict(given)
        self._serials = itertools.count()

    def copy_nodes(self, nodes: Iterable[ir.Node], target: ir.Graph) -> None:
        """Append copies of sorted `nodes`. A `Constant` becomes an initializer when it is read."""
        for node in nodes:
            if node.op_type != "Constant":
                inputs = [None if value is None else self.copy_of(value) for value in node.inputs]
                attributes = list(map(self._copy_attribute, node.attributes.values()))
                outputs = list(map(self._new_value, node.outputs))
                name = f"{self._prefix}/{(node.name or '').lstrip('/')}_{next(self._serials)}"
                target.append(
                    ir.Node(
                        node.domain, node.op_type, inputs, attributes, outputs=outputs, name=name
                    )
                )

    def copy_of(self, value: ir.Value) -> ir.Value:
        """Return the traced counterpart of a value. One that has none yet must be a constant."""
        if value not in self._copies:
            tensor = ir.convenience.get_const_tensor(value)
            assert tensor is not None, f"no value for {value.name}"
            self._copies[value] = _initializer_for(tensor)
        return self._copies[value]

    def _new_value(self, value: ir.Value) -> ir.Value:
        self._copies[value] = ir.Value(name=self._unique_name() if value.name else "")
        return self._copies[value]

    def _unique_name(self) -> str:
        return f"{self._prefix}.{next(self._serials)}"

    def _copy_attribute(self, attribute: ir.Attr) -> ir.Attr:
        if attribute.type != ir.AttributeType.GRAPH:
            return attribute
        source = attribute.as_graph()
        graph = ir.Graph(list(map(self._new_value, source.inputs)), [], nodes=[], name=source.name)
        self.copy_nodes(source, graph)
        for value in source.outputs:  # A subgraph cannot return a constant of the main graph.
            output = ir.Value(name=self._unique_name(), type=value.type)
            graph.append(ir.node("Identity", [self.copy_of(value)], outputs=[output]))
            graph.outputs.append(output)
        for old, new in zip(source.inputs, graph.inputs, strict=True):
            new.type = old.type
        return ir.AttrGraph(attribute.name, graph)


def _initializer_for(tensor: ir.TensorProtocol) -> ir.Value:
    """Return an initializer of the main graph. It is named by its content, and so stored once."""
    if "name" not in tensor.meta:
        digest = hashlib.sha256(f"{tensor.dtype}{tensor.shape}".encode())
        digest.update(tensor.tobytes())
        release(tensor)
        tensor.meta["name"] = f"weight_{digest.hexdigest()[:24]}"
    name, root = tensor.meta["name"], trace.builder().root
    if name not in root.graph.initializers:
        root.initializer(tensor, name, qualify=False)
    return root.graph.initializers[name]


def release(tensor: ir.TensorProtocol) -> None:
    """Give back the memory of a tensor that can be read again from its file."""
    if isinstance(tensor, ir.ExternalTensor):
        tensor.release()
