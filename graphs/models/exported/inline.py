"""Copying the nodes of another graph into the one being traced."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping

import onnx_ir as ir

from onnxbake.graphs.core import trace


class Inliner:
    """`given` holds the traced values that stand for some of the other graph's."""

    def __init__(self, name: str, given: Mapping[ir.Value, ir.Value]) -> None:
        self._prefix, self._copies = trace.unique(name), dict(given)
        self._serials = itertools.count()

    def copy_nodes(self, nodes: Iterable[ir.Node], target: ir.Graph) -> None:
        for node in nodes:
            if node.op_type != "Constant":
                inputs = [None if value is None else self.copy_of(value) for value in node.inputs]
                attributes = list(map(self._attribute, node.attributes.values()))
                outputs = list(map(self._fresh, node.outputs))
                name = f"{self._prefix}/{(node.name or '').lstrip('/')}_{next(self._serials)}"
                target.append(
                    ir.Node(
                        node.domain, node.op_type, inputs, attributes, outputs=outputs, name=name
                    )
                )

    def copy_of(self, value: ir.Value) -> ir.Value:
        if value not in self._copies:
            tensor = ir.convenience.get_const_tensor(value)
            assert tensor is not None, f"no value for {value.name}"
            self._copies[value] = _stored(tensor)
        return self._copies[value]

    def _fresh(self, value: ir.Value) -> ir.Value:
        self._copies[value] = ir.Value(name=self._name() if value.name else "")
        return self._copies[value]

    def _name(self) -> str:
        return f"{self._prefix}.{next(self._serials)}"

    def _attribute(self, attribute: ir.Attr) -> ir.Attr:
        if attribute.type != ir.AttributeType.GRAPH:
            return attribute
        source = attribute.as_graph()
        graph = ir.Graph(list(map(self._fresh, source.inputs)), [], nodes=[], name=source.name)
        self.copy_nodes(source, graph)
        for value in source.outputs:  # A subgraph cannot return a constant of the main graph.
            output = ir.Value(name=self._name(), type=value.type)
            graph.append(ir.node("Identity", [self.copy_of(value)], outputs=[output]))
            graph.outputs.append(output)
        for old, new in zip(source.inputs, graph.inputs, strict=True):
            new.type = old.type
        return ir.AttrGraph(attribute.name, graph)


def _stored(tensor: ir.TensorProtocol) -> ir.Value:
    """A constant of the main graph. It is named after its content, and so stored once."""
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
