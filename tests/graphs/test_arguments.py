"""`Arguments` on its own: parameters that share a vector keep their own values and errors."""

import itertools

import numpy as np
import onnxruntime
import pytest

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.core.signature import add_output
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.parameters import Parameter

pytestmark = pytest.mark.oldest

PARAMETERS = {
    parameter.name: parameter
    for parameter in (
        Parameter("first", "integer", None, "", 1),
        Parameter("frozen", "integer", 7, "", 0),
        Parameter("share", "number", 0.5, "", 0, 1),
        Parameter("last", "integer", 3, "", 1, 64),
    )
}


@pytest.fixture(scope="module")
def run():
    defaults = {name: it.default for name, it in PARAMETERS.items() if it.default is not None}
    with model_graph("test") as graph:
        arguments = Arguments(PARAMETERS, ["first", "share", "last"], defaults, 10, scalar(1))
        for name in PARAMETERS:
            add_output(f"{name}_value", arguments.single(name, otherwise=9), [], "")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(to_proto(graph).SerializeToString(), options)

    def run(first=(), share=(), last=()):
        integers = {"first": np.array(first, np.int64), "last": np.array(last, np.int64)}
        values = session.run(None, integers | {"share": np.array(share, np.float32)})
        return [value.item() for value in values]

    return run


def test_any_of_them_may_be_given(run):
    cases = [((), 9), ([2**62], 2**30)], [((), 0.5), ([0], 0)], [((), 3), ([64], 64)]
    for first, share, last in itertools.product(*cases):
        assert run(first[0], share[0], last[0]) == [first[1], 7, share[1], last[1]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"first": [0], "last": [2]}, "first must be at least 1"),
        ({"first": [5], "last": [65]}, "last must be from 1 to 64"),
        ({"first": [0, 0], "last": [2]}, "first must have one value"),
        ({"last": [1, 1]}, "last must have one value"),
        ({"share": [np.nan]}, "share must be from 0 to 1"),
    ],
)
def test_an_error_names_the_wrong_one(run, given, message):
    with pytest.raises(Exception, match=message):
        run(**given)
