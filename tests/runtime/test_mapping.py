"""The Python wrapper has ONNX Runtime map a bundle's weights from the bundle itself."""

import shutil

import numpy as np
import onnx
import onnx_ir as ir
import pytest

import onnxbake
from onnxbake.opening.mapping import referring_to
from onnxbake.opening.session import open_session
from tests.builders.writing.test_saving import NAME, SIZE, store

VALUES = [np.arange(SIZE, dtype=np.float32), np.ones(3, np.float32), np.ones(SIZE + 1, np.int8)]


@pytest.fixture
def path(tmp_path):
    store(tmp_path / NAME, map(ir.tensor, VALUES))
    return tmp_path / NAME


def assert_gives_the_values(path):
    for found, expected in zip(open_session(path, 1)[0].run(None, {}), VALUES, strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.oldest
def test_large_tensors_become_references_to_the_file(path):
    model = onnx.load_from_string(referring_to(path))
    assert sum(tensor.data_location == tensor.EXTERNAL for tensor in model.graph.initializer) == 2
    assert model.ByteSize() < 2000
    assert_gives_the_values(path)


def test_a_reference_overrides_a_stated_data_location(path):
    """`onnx.load` states it, after the data, for each tensor that it has read from a data file."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        tensor.data_location = tensor.DEFAULT
    onnx.save(model, path)
    tensors = onnx.load_from_string(referring_to(path, alignment=1)).graph.initializer
    assert sum(tensor.data_location == tensor.EXTERNAL for tensor in tensors) == 2


def test_a_link_from_another_folder_opens(path, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "other.onnx").symlink_to(path)
    assert_gives_the_values(tmp_path / "links" / "other.onnx")


@pytest.mark.parametrize("external", [False, True])
def test_a_file_that_another_tool_saved_opens(path, external):
    onnx.save(onnx.load(path), other := path.with_name("b.onnx"), save_as_external_data=external)
    assert_gives_the_values(other)


def test_an_open_bundle_outlives_a_new_bake_of_its_file(path):
    session, _ = open_session(path, 1)
    store(path, [ir.tensor(np.zeros(SIZE, np.float32))])
    np.testing.assert_array_equal(session.run(None, {})[0], VALUES[0])


def test_a_copy_into_an_open_bundle_is_refused_and_a_rename_is_harmless(shelf, tmp_path):
    path, other = shutil.copy(shelf.path(), tmp_path / "a.onnx"), shelf.path(search="loop")
    first = onnxbake.Bundle(path)
    expected = first.generate("The house.")
    shutil.copy(path, tmp_path / "new").replace(path)
    second = onnxbake.Bundle(path)
    shutil.copy(other, path)
    assert first.generate("The house.") == expected
    with pytest.raises(onnxbake.BundleError, match="was written to while it was open: open it"):
        second.generate("The house.")
