"""Visits each node once: rewrites it, folds it, or replaces it with an equal, earlier node."""

from collections import ChainMap
from collections.abc import Hashable, Sequence

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from onnxbake.graphs.core.optimizer.constants import content_of
from onnxbake.graphs.core.optimizer.folding import MAX_COPIED_BYTES, Folder
from onnxbake.graphs.core.optimizer.rules import rewrite

_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")
"""How the names of the operators start that give other numbers each time."""

_COMPARABLE = (
    ir.AttributeType.INT,
    ir.AttributeType.INTS,
    ir.AttributeType.FLOAT,
    ir.AttributeType.STRING,
)


def simplify(model: ir.Model) -> None:
    """Simplify `model` in place. Its inputs and outputs stay as they are, and no weight is read."""
    remove_unused = RemoveUnusedNodesPass()
    remove_unused(model)
    folder = Folder(model.graph)
    _visit(model.graph, folder, ChainMap())
    folder.store_large_results()
    remove_unused(model)


def _visit(graph: ir.Graph, folder: Folder, earlier: ChainMap[Hashable, ir.Node]) -> None:
    """`earlier` has the nodes so far of this graph, and then those of each graph around it."""
    for node in graph:
        for attribute in node.attributes.values():
            if attribute.type == ir.AttributeType.GRAPH:
                _visit(attribute.as_graph(), folder, earlier.new_child())
        same = rewrite(node)
        same = folder.fold(node) if same is None else same
        if same is not None:
            _replace(node, [same], in_subgraph=len(earlier.maps) > 1)
        elif (key := _key(node)) is not None:
            first = earlier.setdefault(key, node)
            # A subgraph of a search operator must declare the type and rank of an outer value.
            is_declared = all(it.dtype and it.shape is not None for it in first.outputs)
            if first is not node and (first.graph is graph or is_declared):
                _replace(node, first.outputs, in_subgraph=len(earlier.maps) > 1)


def _key(node: ir.Node) -> Hashable:
    """Return what equal nodes have in common, or `None` for a node that is never shared."""
    attributes = node.attributes.values()
    if node.op_type.startswith(_RANDOM) or any(it.type not in _COMPARABLE for it in attributes):
        return None
    settings = frozenset((it.name, repr(it.value)) for it in attributes)
    used_outputs = tuple(bool(output.name) for output in node.outputs)
    return node.domain, node.op_type, node.inputs, settings, used_outputs


def _replace(node: ir.Node, values: Sequence[ir.Value], in_subgraph: bool) -> None:
    """Have the readers of the node's outputs read `values`, and remove the node if it can go."""
    graph = node.graph
    assert graph is not None
    for output, value in zip(node.outputs, values, strict=True):
        for reader, place in output.uses():
            reader.replace_input_with(place, value)
        # The output of a subgraph may be a constant, but only one of its own.
        content = content_of(value) if in_subgraph and output.is_graph_output() else None
        if content is not None and content.nbytes <= MAX_COPIED_BYTES:
            own = ir.val(output.name, const_value=value.const_value)
            own.type, own.shape = output.type, output.shape
            graph.register_initializer(own)
            graph.outputs[graph.outputs.index(output)] = own
    if not any(output.is_graph_output() for output in node.outputs):
        graph.remove(node, safe=True)
