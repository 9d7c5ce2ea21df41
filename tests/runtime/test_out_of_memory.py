"""Memory really runs out here, in a process whose address space is capped."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

_PROGRAM = """
import json, resource, sys
import onnxbake
from benchmarks.harness.resident import megabytes

def error_with(spare_megabytes, work):
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    cap = int((megabytes("VmSize") + spare_megabytes) * 1e6)
    resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
    try:
        work()
    except onnxbake.BundleError as error:
        return str(error)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))

small, large = sys.argv[1:]
bundle = onnxbake.Bundle(small, threads=1)
before = bundle.generate("a", max_new_tokens=4)
huge = {"num_beams": 64, "min_new_tokens": 4000, "max_new_tokens": 4000, "max_input_length": 8000}
print(json.dumps({
    "loading": [error_with(spare, lambda: onnxbake.Bundle(large, threads=1))
                for spare in (32, 1100)],
    "call": error_with(16, lambda: bundle.generate("a " * 8000, **huge)),
    "still works": bundle.generate("a", max_new_tokens=4) == before,
}))
"""


def write_enlarged(bundle, target):
    """The same bundle with a `doc_string` of 1 GiB, which is a hole in the file."""
    with target.open("wb") as file:
        file.write(b"\x32\x80\x80\x80\x80\x04")
        file.seek(2**30, os.SEEK_CUR)
        file.write(bundle.read_bytes())


@pytest.mark.oldest
def test_the_error_says_so_and_names_what_to_lower(shelf, engine, tmp_path):
    small, large = shelf.path(search=engine), tmp_path / "large.onnx"
    write_enlarged(small, large)
    few_threads = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", _PROGRAM, small, large]
    found = json.loads(subprocess.check_output(command, timeout=120, env=few_threads, cwd=ROOT))

    # ONNX Runtime fails under the first cap. Under the second the file is mapped, and Python fails.
    cure = "bake with a lower --precision, use a smaller model, or allow more memory"
    assert found["loading"] == [f"out of memory while loading {large}: {cure}"] * 2
    assert found["call"] == (
        "out of memory in this call: give fewer or shorter texts, or lower max_input_length,"
        " max_new_tokens, num_beams or num_return_sequences"
    )
    assert found["still works"]
