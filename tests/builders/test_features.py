"""The option `--with`, which adds features to a bundle."""

import shlex

import pytest

import onnxbake
from onnxbake.builders.options import Options
from onnxbake.scripts.cli import parse_arguments


@pytest.mark.parametrize(
    "flags", ["--with stream,messages", "--with stream --with 'messages, stream'"]
)
def test_the_flag_takes_lists_and_may_be_repeated(flags):
    features = parse_arguments(shlex.split(f"build model -o a.onnx {flags}")).features
    assert Options("model", "a.onnx", features=features).feature_names == ["messages", "stream"]


@pytest.mark.parametrize("features", [None, "", [], ()])
def test_no_features_are_no_option(features):
    options = Options("model", "a.onnx", features=features)
    assert (options.feature_names, options.given()) == ([], [])


def test_an_unknown_feature_is_refused():
    with pytest.raises(onnxbake.BakeError, match=r"no feature 'message': use --with .*messages"):
        onnxbake.bake("model", "a.onnx", features=["stream", "message"])


def test_another_task_refuses_features(shelf, tmp_path):
    with pytest.raises(onnxbake.BakeError, match="the task tokenize has no use for --with"):
        onnxbake.bake(
            shelf.checkpoint("t5"), tmp_path / "b.onnx", task="tokenize", features="stream"
        )
