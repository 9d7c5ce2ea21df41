"""Runs a graph a few nodes at a time, so that its large inputs are never all in memory."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeAlias

import numpy.typing as npt
import onnx_ir as ir

from onnxbake.graphs.core import flow
from onnxbake.graphs.core.export import to_proto
from onnxbake.opening.session import load

Tensor: TypeAlias = npt.NDArray[Any]
Feeds: TypeAlias = Mapping[ir.Value, Callable[[], Tensor]]

_SEGMENT_BYTES = 2**27
"""A segment ends once it has been fed this much."""


def run_in_segments(
    graph: ir.Graph, feeds: Feeds, wanted: Collection[ir.Value]
) -> Iterator[tuple[ir.Value, Tensor]]:
    """Yield each `wanted` value with its content. `feeds` reads each input when it is needed."""
    reads = {node: list(flow.reads(node)) for node in graph}
    last_reader = {value: node for node, values in reads.items() for value in values}
    known: dict[ir.Value, Tensor] = {}
    live: dict[ir.Value, None] = {}  # The results of this segment that are still needed, in order.
    fed_bytes = 0
    for node in graph:
        for value in reads[node]:
            if value in feeds and value not in known:
                known[value] = feeds[value]()
                fed_bytes += known[value].nbytes
            if last_reader[value] is node and value not in wanted:
                live.pop(value, None)
        live |= dict.fromkeys(it for it in node.outputs if it in last_reader or it in wanted)
        if fed_bytes >= _SEGMENT_BYTES or node is graph[-1]:
            known |= _run(graph, known, list(live))
            yield from ((value, known[value]) for value in live if value in wanted)
            done = set(graph[: list(graph).index(node) + 1])
            known = {it: x for it, x in known.items() if last_reader.get(it, node) not in done}
            live, fed_bytes = {}, 0


def _run(
    graph: ir.Graph, known: Mapping[ir.Value, Tensor], outputs: list[ir.Value]
) -> dict[ir.Value, Tensor]:
    if not outputs:
        return {}
    segment = to_proto(ir.convenience.extract(graph, list(known), outputs))
    session = load(segment.SerializeToString(), threads=None)
    results = session.run(None, {value.name: x for value, x in known.items()})
    return dict(zip(outputs, results, strict=True))
