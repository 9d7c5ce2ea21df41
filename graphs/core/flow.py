"""Finds which values depend on which, in a graph whose nodes are topologically sorted."""

from collections.abc import Container, Iterable, Iterator

import onnx_ir as ir


def subgraphs(node: ir.Node) -> list[ir.Graph]:
    attributes = node.attributes.values()
    return [item.as_graph() for item in attributes if item.type == ir.AttributeType.GRAPH]


def reads(node: ir.Node) -> Iterator[ir.Value]:
    """Yield the node's inputs, and those of the nodes in its subgraphs."""
    yield from filter(None, node.inputs)
    for graph in subgraphs(node):
        for inner in graph:
            yield from reads(inner)


def upstream(wanted: Iterable[ir.Value], given: Container[ir.Value] = ()) -> set[ir.Value]:
    """Return the `wanted` values and all that they are computed from, back to the `given` ones."""
    pending, found = list(wanted), set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            if value not in given and (node := value.producer()):
                pending += reads(node)
    return found


def downstream(graph: ir.Graph, sources: Iterable[ir.Value]) -> set[ir.Value]:
    """Return the sources, and all that depends on their contents rather than only their shapes."""
    found = set(sources)
    for node in graph:
        if node.op_type not in ("Shape", "Size") and not found.isdisjoint(reads(node)):
            found.update(node.outputs)
    return found
