"""Branches and loops, traced from Python functions into `If` and `Loop` nodes.

The functions are called only while tracing, and may read any array of the enclosing graphs.
"""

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
    """Make an input for `subgraph`."""
    return ir.val(name or trace.unique("input"), dtype, list(shape))


def subgraph(
    name: str,
    inputs: Sequence[ir.Value],
    body: Callable[..., Sequence[Array]],
    *,
    hoists: bool = False,
) -> ir.Graph:
    """Trace `body(*inputs)` as a subgraph, whose outputs are the arrays that `body` returns.

    With `hoists`, what does not depend on the `inputs` is computed once, before the subgraph. Use
    it only for the body of a loop that runs at least once, or checks in it could fail needlessly.
    """
    graph = ir.Graph(inputs, [], nodes=[], name=name, opset_imports=dict(trace.OPSETS))
    # Value names must be unique across all graphs, so each subgraph gets a scope of its own.
    builder = Builder(graph, trace.builder(), hoists=hoists)
    with trace.building(builder), trace.scope(trace.unique(name)):
        for result in body(*map(Array, inputs)):
            producer = result.value.producer()
            made_here = producer is not None and producer.graph is graph
            # Each output of a subgraph must be a distinct value that one of its nodes produces.
            can_be_output = made_here and not result.value.is_graph_output()
            output = result if can_be_output else op.Identity(result)
            # The sizes may differ from those of the other branch, or of the next iteration.
            output.value.shape = ir.Shape([None] * result.ndim)
            graph.outputs.append(output.value)
    return graph


def cond(condition: Array, then: Callable[[], Arrays], otherwise: Callable[[], Arrays]) -> Arrays:
    """Return `then()` if the scalar `condition` is true at run time, and `otherwise()` if not.

    Each branch returns one array or a sequence of arrays. The two must agree in number, types and
    ranks.
    """
    results: list[Any] = []

    def traced(branch: Callable[[], Arrays]) -> Sequence[Array]:
        results.append(branch())
        return [results[-1]] if isinstance(results[-1], Array) else list(results[-1])

    then_graph = subgraph("then", [], lambda: traced(then))
    else_graph = subgraph("else", [], lambda: traced(otherwise))
    outputs = call(
        "If",
        condition,
        outputs=len(then_graph.outputs),
        then_branch=then_graph,
        else_branch=else_graph,
    )
    outputs = _declare_like(outputs, [Array(value) for value in then_graph.outputs])
    return cast(Arrays, outputs[0] if isinstance(results[0], Array) else outputs)


def while_loop(
    condition: Callable[..., Array],
    body: Callable[..., State],
    state: State,
    *,
    hoists: bool = False,
) -> State:
    """Run `while condition(*state): state = body(*state)`, and return the final state.

    The arrays of the state keep their types and ranks, but their sizes may change. `subgraph`
    explains `hoists`.
    """

    def iteration(_index: Array, _keep_going: Array, *values: Array) -> list[Array]:
        updated = body(*values)
        return [condition(*updated), *updated]

    graph = subgraph("while", _loop_inputs(state), iteration, hoists=hoists)
    outputs = call("Loop", None, condition(*state), *state, outputs=len(state), body=graph)
    return cast(State, _declare_like(outputs, state))


def for_loop(count: Array, body: Callable[[Array, Array], Array], state: Array) -> Array:
    """Run `state = body(index, state)` `count` times. It takes fewer nodes than `while_loop`."""

    def iteration(index: Array, keep_going: Array, value: Array) -> list[Array]:
        return [keep_going, body(index, value)]

    graph = subgraph("for", _loop_inputs([state]), iteration)
    return _declare_like(call("Loop", count, scalar(True), state, body=graph), [state])[0]


def scan(count: Array, body: Callable[[Array, Array], tuple[Array, Array]], state: Array) -> Array:
    """Run `state, result = body(index, state)` `count` times, and return the results stacked.

    `count` must be at least 1.
    """

    def iteration(index: Array, keep_going: Array, value: Array) -> list[Array]:
        return [keep_going, *body(index, value)]

    graph = subgraph("scan", _loop_inputs([state]), iteration)
    _, stacked = call("Loop", count, scalar(True), state, outputs=2, body=graph)
    result = Array(graph.outputs[-1])
    return stacked.declare(result.dtype, result.ndim + 1)


def in_groups(rows: Array, size: Size, body: Callable[[slice], State], empty: State) -> State:
    """Run `body` on `size` rows at a time, to bound its memory, and concatenate the results.

    `body` gets a slice of the `rows` rows. `empty` holds the results for zero rows, which give the
    types and ranks. Groups may differ in their last axis, which is then padded with -1.
    """

    def join(done: Array, more: Array) -> Array:
        if done.ndim == 1:
            return concat([done, more])
        width = maximum(done.size(-1), more.size(-1))
        return concat([pad(part, 0, width - part.size(-1), -1) for part in (done, more)])

    def iteration(start: Array, *done: Array) -> list[Array]:
        stop = minimum(start + size, rows)
        return [stop, *map(join, done, body(slice(start, stop)))]

    state = while_loop(lambda start, *_: start < rows, iteration, [scalar(0), *empty])
    return cast(State, state[1:])


def _loop_inputs(state: Sequence[Array]) -> list[ir.Value]:
    """Make the inputs of a `Loop` body: the iteration number, the condition and the state."""
    carried = [placeholder(item.dtype, [None] * item.ndim) for item in state]
    return [placeholder(INT64, []), placeholder(BOOL, []), *carried]


def _declare_like(outputs: Sequence[Array], templates: Sequence[Array]) -> list[Array]:
    """Give each output the type and rank of its template."""
    return [
        out.declare(like.dtype, like.ndim) for out, like in zip(outputs, templates, strict=True)
    ]
