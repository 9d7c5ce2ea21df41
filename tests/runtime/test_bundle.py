"""The Python wrapper."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import onnxbake
from tests.support.inputs.texts import PROSE


def test_a_str_gives_a_str_and_a_list_a_list(bundle, oracle):
    one, two = (oracle.generate(text, max_length=9)[0][1] for text in PROSE[:2])
    assert bundle.generate(PROSE[0], max_length=9) == one
    assert bundle.generate(PROSE[:2], max_length=np.int32(9), top_p=None) == [one, two]
    assert bundle.generate(iter(PROSE[:1]), max_length=9) == [one]
    assert bundle.generate([]) == []
    beams = {"num_beams": 2, "num_return_sequences": 2, "max_length": 9}
    assert bundle.generate(PROSE[0], **beams) == [r[1] for r in oracle.generate(PROSE[0], **beams)]


def test_cut_input_is_warned_about(bundle):
    with pytest.warns(onnxbake.TruncationWarning, match=r"only a part of the texts at \[1\]"):
        bundle.generate(["", PROSE[0]], max_input_length=4, max_length=2)


@pytest.mark.parametrize(
    ("text", "parameters", "message"),
    [
        ("a", {"num_beams": 0}, "^num_beams must be from 1 to 64$"),
        ("a", {"top_p": 1e300}, "^top_p must be from 0 to 1$"),
        ("a", {"num_beams": 2.5}, "num_beams must be an integer"),
        ("a", {"top_p": "high"}, "top_p must be a number"),
        ("a", {"seed": 2**64}, "seed must fit in 64 bits"),
        (["a", "b"], {"seed": [1, 2]}, "^seed takes one value"),
        ("a", {"beams": 2}, "beams is not a parameter of this bundle"),
        ("a", {"stop": 3}, "stop must be a str"),
        (None, {}, "text must be a str or a list of str, not NoneType"),
        ([b"a"], {}, "not bytes"),
        ("\ud83d", {}, "text must be valid UTF-8"),
    ],
)
def test_bad_arguments(shelf, text, parameters, message):
    with pytest.raises(onnxbake.InputError, match=message):
        shelf.bundle().generate(text, **parameters)


def test_threads_share_a_bundle(shelf, engine):
    bundle = onnxbake.Bundle(shelf.path(search=engine))

    def call(n):
        strategy = {"num_beams": 1 + n % 4} if n % 3 else {"top_p": 0.9, "seed": n}
        return bundle.generate(PROSE[n : n + 1 + n % 5], max_new_tokens=4 + n % 9, **strategy)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(40))) == [call(n) for n in range(40)]


def test_cancelling_ends_one_call_only(bundle):
    """Left alone, the cancelled call would run for minutes."""
    cancellation = onnxbake.Cancellation()
    threading.Timer(0.3, cancellation.cancel).start()
    endless = {"eos_token_id": [], "max_length": 4096, "num_beams": 32}
    with pytest.raises(onnxbake.CancelledError):
        bundle.generate("a", cancellation=cancellation, **endless)
    assert len(bundle.run("a", eos_token_id=[], max_length=5)[0][0].output_ids) == 4


def test_files_that_are_no_bundle(shelf, tmp_path):
    path, model = tmp_path / "file.onnx", onnx.load(shelf.path())

    def refused(content, message):
        path.write_bytes(content)
        with pytest.raises(onnxbake.BundleError, match=message) as caught:
            onnxbake.Bundle(path)
        assert "\n" not in str(caught.value)

    with pytest.raises(onnxbake.BundleError, match="is not a file"):
        onnxbake.Bundle(path)
    for content in (b"", b"hello", model.SerializeToString()[:9999]):
        refused(content, "is no bundle, is damaged")
    model.metadata_props[-1].value = json.dumps({"format": 2})
    refused(model.SerializeToString(), "newer format 2.*upgrade onnxbake")
    del model.metadata_props[:]
    refused(model.SerializeToString(), "an ONNX model but no bundle")


def test_running_imports_only_onnxruntime_and_numpy(shelf):
    code = f"""
import sys, numpy, onnxruntime
before = set(sys.modules)
import onnxbake
onnxbake.Bundle({str(shelf.path())!r}).generate("a", max_length=3)
print(*{{name.split(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names)
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert set(printed.split()) - {"numpy", "onnxruntime"} == {"onnxbake"}


def test_only_the_cpu_provider_is_used(shelf):
    assert shelf.bundle()._session.get_providers() == ["CPUExecutionProvider"]
    with pytest.raises(TypeError, match="providers"):
        onnxbake.Bundle(shelf.path(), providers=["CUDAExecutionProvider"])
