"""Branches and loops. Their bodies are Python functions, which may read any outer array."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import onnx_ir as ir

from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import BOOL, INT64, Array, DType, Size, call, op
from onnxbake.graphs.core.builder import Builder
from onnxbake.graphs.core.functions import concat, maximum, minimum, pad, scalar

Arrays = TypeVar("Arrays", bound=Array | Sequence[Array])
State = TypeVar("State", bound=Sequence[Array])


def placeholder(dtype: DType, shape: Sequence[int | None], name: str | None = None) -> ir.Value:
    """An input of a subgraph."""
    return ir.val(name or trace.unique("input"), dtype, list(shape))


def subgraph(
    name: str, inputs: Sequence[ir.Value], body: Callable[..., Sequence[Array]]
) -> ir.Graph:
    """Trace `body(*inputs)` as a graph of its own."""
    parent = trace.builder()
    graph = ir.Graph(inputs, [], nodes=[], name=name, opset_imports=dict(trace.OPSETS))
    # A scope that no other graph has keeps value names apart.
    with trace.building(Builder(graph, parent=parent)), trace.scope(trace.unique(name)):
        for result in body(*map(Array, inputs)):
            producer = result.value.producer()
            made_here = producer is not None and producer.graph is graph
            fresh = made_here and not result.value.is_graph_output()
            output = result if fresh else op.Identity(result)
            graph.outputs.append(output.declare(result.dtype, result.ndim).value)
    return graph


def cond(condition: Array, then: Callable[[], Arrays], otherwise: Callable[[], Arrays]) -> Arrays:
    """Run one of two branches, which return one array or the same number of arrays."""
    results: list[Any] = []

    def traced(branch: Callable[[], Arrays]) -> Sequence[Array]:
        results.append(branch())
        return [results[-1]] if isinstance(results[-1], Array) else list(results[-1])

    yes = subgraph("then", [], lambda: traced(then))
    no = subgraph("else", [], lambda: traced(otherwise))
    outputs = call("If", condition, outputs=len(yes.outputs), then_branch=yes, else_branch=no)
    outputs = _like(outputs, [Array(value) for value in yes.outputs])
    return cast(Arrays, outputs[0] if isinstance(results[0], Array) else outputs)


def while_loop(going: Callable[..., Array], body: Callable[..., State], state: State) -> State:
    """`while going(*state): state = body(*state)`. Sizes may change from turn to turn."""

    def turn(_count: Array, _going: Array, *values: Array) -> list[Array]:
        updated = body(*values)
        return [going(*updated), *updated]

    graph = subgraph("while", _loop_inputs(state), turn)
    outputs = call("Loop", None, going(*state), *state, outputs=len(state), body=graph)
    return cast(State, _like(outputs, state))


def scan(turns: Array, body: Callable[[Array, Array], tuple[Array, Array]], state: Array) -> Array:
    """Run `state, result = body(turn, state)` at least once, and stack the results."""

    def turn(count: Array, going: Array, value: Array) -> list[Array]:
        return [going, *body(count, value)]

    graph = subgraph("scan", _loop_inputs([state]), turn)
    _, stacked = call("Loop", turns, scalar(True), state, outputs=2, body=graph)
    result = Array(graph.outputs[-1])
    return stacked.declare(result.dtype, result.ndim + 1)


def in_groups(
    rows: Array, size: Size, body: Callable[[slice], State], empty: State, padding: int = -1
) -> State:
    """Run `body` on `size` rows at a time, which bounds its memory, and join the results.

    `empty` holds the results for no rows. Results may differ in their last axis, which is
    filled with `padding`.
    """

    def join(done: Array, more: Array) -> Array:
        if done.ndim == 1:
            return concat([done, more])
        width = maximum(done.size(-1), more.size(-1))
        return concat([_widen(part, width, padding) for part in (done, more)])

    def turn(start: Array, *done: Array) -> list[Array]:
        stop = minimum(start + size, rows)
        return [stop, *map(join, done, body(slice(start, stop)))]

    state = while_loop(lambda start, *_: start < rows, turn, [scalar(0), *empty])
    return cast(State, state[1:])


def _widen(x: Array, width: Array, padding: int) -> Array:
    return pad(x, 0, width - x.size(-1), padding)


def _loop_inputs(state: Sequence[Array]) -> list[ir.Value]:
    carried = [placeholder(item.dtype, [None] * item.ndim) for item in state]
    return [placeholder(INT64, []), placeholder(BOOL, []), *carried]


def _like(outputs: Sequence[Array], models: Sequence[Array]) -> list[Array]:
    return [out.declare(like.dtype, like.ndim) for out, like in zip(outputs, models, strict=True)]
