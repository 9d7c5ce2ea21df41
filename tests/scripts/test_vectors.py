"""A vector is written as JSON with the fewest digits that restore it."""

import json

import numpy as np
import pytest

from onnxbake.scripts.records.json_values import dumps


@pytest.mark.parametrize(
    "values", [[0.1, -0.0, 1e-7, 3e38, 2, 1234567], [0.1, np.nan, -np.inf], []], ids=str
)
def test_a_vector_comes_back_as_it_was(values):
    vector = np.array(values, np.float32)
    written = dumps({"embedding": vector, "text": "a"})
    np.testing.assert_array_equal(np.array(json.loads(written)["embedding"], np.float32), vector)
    assert written.startswith('{"embedding": [0.1, ' if values else '{"embedding": [], ')
