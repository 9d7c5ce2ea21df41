"""Keeps track of the graph that is being traced.

The current builder is held in a context variable, so that graph code does not have to pass it
around. `model_graph` starts a trace, and every operation on an `Array` within it adds nodes there.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import onnx_ir as ir

from onnxbake.graphs.core.builder import Builder

OPSETS = {"": 21, "com.microsoft": 1, "ai.onnx.contrib": 1}

_builder: ContextVar[Builder] = ContextVar("builder")
_serials: ContextVar[Iterator[int]] = ContextVar("serials")


def builder() -> Builder:
    """Return the builder that new nodes are added to."""
    return _builder.get()


def unique(name: str) -> str:
    """Return `name` with a numeric suffix that is unique within this model."""
    return f"{name}_{next(_serials.get())}"


@contextmanager
def model_graph(name: str) -> Iterator[ir.Graph]:
    """Start a new model, and yield the main graph that the `with` block adds its nodes to."""
    graph = ir.Graph([], [], nodes=[], name=name, opset_imports=dict(OPSETS))
    token = _serials.set(itertools.count())
    try:
        with building(Builder(graph)):
            yield graph
    finally:
        _serials.reset(token)


@contextmanager
def building(target: Builder) -> Iterator[None]:
    """Add the nodes of the `with` block to `target`, such as the builder of a subgraph."""
    token = _builder.set(target)
    try:
        yield
    finally:
        _builder.reset(token)


@contextmanager
def scope(name: str) -> Iterator[None]:
    """Prefix node names with `name/`, which groups them in Netron. Also works as a decorator."""
    target = builder()
    target.push_module(name)
    try:
        yield
    finally:
        target.pop_module()
