"""Removes nodes that do nothing, and joins two nodes into one.

A rule may change its node in place. If the node is not needed at all, it returns the value that
replaces the node's output.
"""

from collections.abc import Callable

import onnx_ir as ir

from onnxbake.graphs.core.optimizer.constants import content_of, is_small

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}

_OPPOSITES = {
    "Less": "GreaterOrEqual",
    "LessOrEqual": "Greater",
    "Greater": "LessOrEqual",
    "GreaterOrEqual": "Less",
}
_ORDERED_TYPES = (ir.DataType.INT32, ir.DataType.INT64)
"""Every runtime has all four comparisons for these types, which have no NaN."""


def rewrite(node: ir.Node) -> ir.Value | None:
    """Apply the rule for this kind of node, if there is one."""
    rule = None if node.domain else _RULES.get(node.op_type)
    return rule(node, *node.inputs) if rule else None


def _identity(_node: ir.Node, x: ir.Value) -> ir.Value:
    return x


def _cast(node: ir.Node, x: ir.Value) -> ir.Value | None:
    return x if x.dtype == node.attributes["to"].value else None


def _arithmetic(node: ir.Node, a: ir.Value, b: ir.Value) -> ir.Value | None:
    """`x + 0`, `x * 1` and their like are `x`, unless the constant adds axes."""
    neutral = _NEUTRAL[node.op_type]
    for x, other in [(a, b), (b, a)] if node.op_type in ("Add", "Mul") else [(a, b)]:
        number = content_of(other) if is_small(other) else None
        is_neutral = number is not None and number.size == 1 and number.item() == neutral
        if is_neutral and _rank(other) <= _rank(x):
            return x
    return None


def _not(node: ir.Node, x: ir.Value) -> ir.Value | None:
    """`~~x` is `x`, and `~(a < b)` is `a >= b`."""
    source = _source(x, node)
    if source is not None and source.op_type == "Not":
        return source.inputs[0]
    if source is None or source.op_type not in _OPPOSITES:
        return None
    # If the comparison has other readers, it stays, and a `Not` is quicker than a second one.
    if len(x.uses()) == 1 and any(it and it.dtype in _ORDERED_TYPES for it in source.inputs):
        node.op_type = _OPPOSITES[source.op_type]
        _set_inputs(node, *source.inputs)
    return None


def _where(node: ir.Node, condition: ir.Value, yes: ir.Value, no: ir.Value) -> None:
    """`where(~c, a, b)` is `where(c, b, a)`."""
    source = _source(condition, node)
    if source is not None and source.op_type == "Not":
        _set_inputs(node, source.inputs[0], no, yes)


def _source(x: ir.Value, reader: ir.Node) -> ir.Node | None:
    """Return the node that makes `x`, if it is in the same graph as `reader`."""
    return x.producer() if x.graph is reader.graph else None


def _rank(x: ir.Value) -> int:
    """Return the rank of `x`, or the least that it can be."""
    return 0 if x.shape is None else len(x.shape)


def _set_inputs(node: ir.Node, *inputs: ir.Value | None) -> None:
    node.resize_inputs(len(inputs))
    for place, value in enumerate(inputs):
        node.replace_input_with(place, value)


_RULES: dict[str, Callable[..., ir.Value | None]] = {
    "Identity": _identity,
    "Cast": _cast,
    "Not": _not,
    "Where": _where,
    **dict.fromkeys(_NEUTRAL, _arithmetic),
}
