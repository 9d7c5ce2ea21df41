"""The tracer shares equal nodes, and moves those that do not change out of a loop."""

import re
from functools import partial
from inspect import signature
from unittest import mock

import numpy as np
import onnx_ir as ir
import pytest
from onnxscript import GraphBuilder

from onnxbake.graphs.core.array import FLOAT, Array, op
from onnxbake.graphs.core.builder import Builder
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.core.signature import add_input
from onnxbake.graphs.core.trace import builder, model_graph
from tests.support.running.traced import traced

PRIVATE = [name for name, it in vars(Builder).items() if re.match("_[a-z]", name) and callable(it)]


def test_only_equal_nodes_are_shared():
    with model_graph("test"):
        x, y = (add_input(name, FLOAT, ["a", "b"], "") for name in "xy")
        assert (x.sum(0) + 1.0).value is (x.sum(0) + 1.0).value
        others = [x - 1.0, 1.0 - x, x - 2.0, y - 1.0, x + 1.0, op.Softmax(x), op.Softmax(x, axis=0)]
        others += [op.RandomUniformLike(x), op.RandomUniformLike(x)]
        assert len({each.value for each in others}) == len(others)


def add_exponentials(x, hoists):
    def body(count, total):
        return [count + 1, total + op.Exp(x)]

    return while_loop(lambda count, _: count < 3, body, [scalar(0), x], hoists=hoists)[1:]


def test_hoisting_moves_a_node_out_of_the_loop_and_keeps_the_result():
    for hoists in (False, True):
        with model_graph("test") as graph:
            add_exponentials(add_input("x", FLOAT, ["a"], ""), hoists)
        assert ("Exp" in {node.op_type for node in graph}) == hoists
        run = traced(lambda x, hoists=hoists: add_exponentials(x, hoists), ("FLOAT", 1))
        np.testing.assert_allclose(run(np.ones(2, np.float32))[0], 1 + 3 * np.e, rtol=1e-6)


def test_tracing_reads_at_most_the_first_of_many_small_weights():
    reads = []

    def read(n):
        reads.append(n)
        return ir.tensor(np.float32(n))

    with model_graph("test"):
        x = add_input("x", FLOAT, ["a"], "")
        for n in range(5):
            tensor = ir.LazyTensor(partial(read, n), FLOAT, ir.Shape([]))
            unit = builder().initializer(tensor, f"unit_{n}")
            assert (x * Array(unit)).ndim == 1
    assert set(reads) <= {0}


@pytest.mark.parametrize("name", PRIVATE)
def test_onnxscript_calls_each_private_method_that_the_builder_overrides(name):
    changed = f"onnxscript's GraphBuilder.{name} has changed: adapt graphs/core/builder.py"
    ours, theirs = getattr(Builder, name), getattr(GraphBuilder, name, None)
    assert theirs, changed
    assert list(signature(ours).parameters) == list(signature(theirs).parameters), changed
    with mock.patch.object(Builder, name, autospec=True, side_effect=ours) as spy, model_graph("x"):
        op.Exp(add_input("x", FLOAT, ["a"], ""))
    assert spy.called, changed
