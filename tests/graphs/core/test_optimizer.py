"""The optimizer changes no result, and leaves ONNX Runtime's own optimizers nothing to do."""

import re
from functools import partial

import numpy as np
import onnx_ir as ir
import onnxruntime
import pytest

from onnxbake.builders.writing import onnx_file
from onnxbake.graphs.core import trace
from onnxbake.graphs.core.array import FLOAT, INT64, Array, constant, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.export import finish, to_proto
from onnxbake.graphs.core.functions import arange, full, scalar, table, where
from onnxbake.graphs.core.signature import add_input, add_output
from tests.support.running.traced import traced

pytestmark = pytest.mark.oldest

X = np.array([-3, 0, 2, 7])


def model_of(function):
    with trace.model_graph("test") as graph:
        for n, array in enumerate(function(add_input("x", INT64, ["a"], ""))):
            add_output(f"out{n}", array, list("ab"[: array.ndim]), "")
    return to_proto(graph)


def operators(model):
    return sorted(node.op_type for node in ir.from_proto(model).graph.all_nodes())


def changing_optimizers(model, capfd):
    """The names of the runtime's optimizers that change `model`, from its log."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 1
    capfd.readouterr()
    onnxruntime.InferenceSession(model, options)
    log = capfd.readouterr().err
    reports = re.findall(r"GraphTransformer (\S+) modified: (\d)", log)
    assert reports and "[W:" not in log
    return {name for name, modified in reports if modified == "1"}


CASES = {
    "neutral numbers": (lambda x: -((1 * (x + 0) - 0) // 1), -X, ["Neg"]),
    "a zero on the left": (lambda x: -(0 - x), X, ["Neg", "Sub"]),
    "a zero that adds an axis": (lambda x: -(x + constant([[0]])), -X[None], ["Add", "Neg"]),
    "a negated comparison": (lambda x: ~(x < 2), X >= 2, ["GreaterOrEqual"]),
    "a negated condition": (lambda x: where(x != 2, x, 9), [-3, 0, 9, 7], ["Equal", "Where"]),
    "constants": (lambda x: x + arange(constant([1, 2, 3, 4]).size()) * 2, [-3, 2, 6, 13], ["Add"]),
    "equal constants": (
        lambda x: (x + 5) * (x + scalar(5)),
        (X + 5) ** 2,
        ["Add", "Mul"],
    ),
    "a table": (lambda x: table(range(900)).cumsum()[x], [402753, 0, 3, 28], ["GatherElements"]),
    "a branch that gives a constant": (
        lambda x: cond(x[0] < 0, lambda: full([2], 6), lambda: -x),
        [6, 6],
        ["Gather", "If", "Less", "Neg"],
    ),
}


@pytest.mark.parametrize(("function", "expected", "left"), CASES.values(), ids=CASES)
def test_the_result_stays_and_the_runtime_finds_nothing_to_change(function, expected, left, capfd):
    model = model_of(lambda x: [function(x)])
    assert operators(model) == left
    assert not changing_optimizers(model.SerializeToString(), capfd)
    for optimizes in (True, False):
        (result,) = traced(lambda x: [function(x)], ("INT64", 1), optimizes=optimizes)(X)
        assert result.tolist() == np.asarray(expected).tolist()


def test_the_fixed_shape_of_an_output_and_a_sum_of_no_floats_are_folded(capfd):
    def outputs(x):
        first = x[0].reshape(-1)
        return [first, x + op.Shape(first), x.astype(FLOAT) * op.ReduceL1(constant([], FLOAT))]

    assert not changing_optimizers(model_of(outputs).SerializeToString(), capfd)


def test_what_only_an_unused_branch_reads_is_removed():
    def outputs(x):
        cond(x[0] > 0, partial(op.Mul, x + 1, table(range(99))), lambda: x)
        return [-x]

    model = model_of(outputs)
    assert operators(model) == ["Neg"] and not model.graph.initializer


def test_a_negated_comparison_of_floats_stays_true_for_nan():
    assert traced(lambda x: [~(x < 1.0)], ("FLOAT", 1))(np.float32([np.nan]))[0].all()


def test_a_check_of_constants_that_fails_is_left_to_the_runtime():
    model = model_of(lambda x: [require(x, scalar(1) > 2, "never")])
    assert any("[onnxbake: never]" in node.name for node in model.graph.node)


def test_a_huge_constant_is_not_computed():
    assert "Expand" in operators(model_of(lambda x: [x + full([2**30, 2**20], 1).sum()]))


def test_random_numbers_are_neither_shared_nor_folded():
    def draws(x):
        return [op.RandomUniformLike(scalar(1.0)) - op.RandomUniformLike(scalar(1.0))]

    assert operators(model_of(draws)).count("RandomUniformLike") == 2


def test_a_weight_is_not_read():
    def read():
        raise AssertionError("a weight was read")

    with trace.model_graph("test") as graph:
        weight = trace.builder().initializer(ir.LazyTensor(read, FLOAT, ir.Shape([99])), "weight")
        add_output("out", add_input("x", FLOAT, ["a"], "") * -Array(weight), ["a"], "")
    assert [node.op_type for node in finish(graph).graph] == ["Neg", "Mul"]


def test_a_table_takes_few_bytes_in_the_file_and_keeps_its_values():
    values = np.append(np.arange(9000) % 100, [-1, 2**62, -(2**63)])
    with trace.model_graph("test") as graph:
        add_output("out", table(values)[add_input("x", INT64, ["a"], "")], ["a"], "")
    content = onnx_file.split(graph)[0].SerializeToString()
    assert len(content) < 1.1 * len(values)
    (result,) = onnxruntime.InferenceSession(content).run(None, {"x": np.arange(len(values))})
    assert result.tolist() == values.tolist()


def test_the_runtime_finds_nothing_to_change_in_a_whole_bundle(shelf, capfd):
    path = shelf.encoder_path("bert", "embed")
    assert not changing_optimizers(str(path), capfd)


def test_nor_in_one_that_generates_at_int8(shelf, engine, capfd):
    assert not changing_optimizers(str(shelf.path("llama", engine, precision="int8")), capfd)
