"""Adds a `position_ids` input to a graph that counts positions from the length of its cache.

That count is wrong for a padded row. The graph has it as `arange(past, past + length)[None]`, and
may build its causal mask from the same value, which must not change. So the nodes between the count
and the position embedding are copied, and only the copies read the new input.
"""

import onnx_ir as ir

from onnxbake.graphs.core.flow import downstream, upstream

_NAME = "position_ids"
_POSITION_USES = {("Cos", 0), ("Sin", 0), ("RotaryEmbedding", 1), ("Gather", 1)}
"""The inputs at which a position becomes an angle, or is looked up in a table."""


def add_position_ids(graph: ir.Graph) -> None:
    """Rewrite `graph` in place, unless it has `position_ids` already or has no such count."""
    if any(value.name == _NAME for value in graph.inputs):
        return
    ranges = [node.outputs[0] for node in graph if _is_position_range(node)]
    from_ranges = downstream(graph, ranges)
    from_inputs = downstream(graph, (value for value in graph.inputs if not value.is_initializer()))
    uses = [
        (node, index, value)
        for node in graph
        for index, value in enumerate(node.inputs)
        if (node.op_type, index) in _POSITION_USES and value and value in from_ranges
        if value not in from_inputs
        and (node.op_type != "Gather" or node.inputs[0] not in from_inputs)
    ]
    if not uses:
        return
    graph.inputs.append(ir.val(_NAME, ir.DataType.INT64, ["rows", "length"]))
    copies: dict[ir.Value | None, ir.Value] = dict.fromkeys(ranges, graph.inputs[-1])
    to_copy = upstream((value for _, _, value in uses), ranges) & from_ranges - set(ranges)
    for node in [node for node in graph if not to_copy.isdisjoint(node.outputs)]:
        inputs = [copies.get(value, value) for value in node.inputs]
        attributes, outputs = list(node.attributes.values()), len(node.outputs)
        copy = ir.Node(node.domain, node.op_type, inputs, attributes, num_outputs=outputs)
        graph.insert_after(node, copy)
        copies |= dict(zip(node.outputs, copy.outputs, strict=True))
    for node, index, value in uses:
        node.replace_input_with(index, copies[value])


def _is_position_range(node: ir.Node) -> bool:
    """Return whether the node is `arange(start, ...)[None]`, with a start that an input decides."""
    if node.op_type != "Unsqueeze":
        return False
    row, axes = filter(None, node.inputs)
    source, tensor = row.producer(), ir.convenience.get_const_tensor(axes)
    if not source or source.op_type != "Range" or not (start := source.inputs[0]):
        return False
    from_the_cache = any(value.is_graph_input() for value in upstream([start]))
    return from_the_cache and tensor is not None and tensor.numpy().ravel().tolist() == [0]
