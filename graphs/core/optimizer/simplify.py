"""Visits each node once: rewrites it, folds it, or replaces it with an equal, earlier node."""

from collections.abc import Hashable, Sequence

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from onnxbake.graphs.core.flow import subgraphs
from onnxbake.graphs.core.optimizer.constants import Constants, content_of
from onnxbake.graphs.core.optimizer.folding import MAX_COPIED_BYTES, fold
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
    _remove_unused(model)
    _visit(model.graph, Constants(model.graph), in_subgraph=False)
    _remove_unused(model)


def _remove_unused(model: ir.Model) -> None:
    """onnx-ir removes an unused `If` or `Loop`, but keeps all that the nodes within it read."""
    before = set(model.graph.subgraphs())
    RemoveUnusedNodesPass()(model)
    if removed := before - set(model.graph.subgraphs()):
        for graph in removed:
            for node in graph:
                node.resize_inputs(0)
        _remove_unused(model)


def _visit(graph: ir.Graph, constants: Constants, in_subgraph: bool) -> None:
    """Nodes are shared only within one graph.

    If a subgraph reads both the input and the output of an outer `Expand`, say, ONNX Runtime prints
    a warning at every load.
    """
    earlier: dict[Hashable, ir.Node] = {}
    for node in graph:
        for inner in subgraphs(node):
            _visit(inner, constants, in_subgraph=True)
        if (same := rewrite(node)) is not None:
            _replace(node, [same], in_subgraph)
        elif (content := fold(node)) is not None:
            _replace(node, [constants.holding(content)], in_subgraph)
        elif (key := _key(node)) is not None and earlier.setdefault(key, node) is not node:
            _replace(node, earlier[key].outputs, in_subgraph)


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
