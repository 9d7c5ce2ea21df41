"""The graph being traced, held in a context variable so that graph code passes no builder."""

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
    """The builder that new nodes go to."""
    return _builder.get()


def unique(name: str) -> str:
    """`name` with a suffix that no other name of this model has."""
    return f"{name}_{next(_serials.get())}"


@contextmanager
def model_graph(name: str) -> Iterator[ir.Graph]:
    """Trace the main graph of a model."""
    graph = ir.Graph([], [], nodes=[], name=name, opset_imports=dict(OPSETS))
    token = _serials.set(itertools.count())
    try:
        with building(Builder(graph)):
            yield graph
    finally:
        _serials.reset(token)


@contextmanager
def building(target: Builder) -> Iterator[None]:
    """Send new nodes to `target`."""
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
