"""Counts how often a bundle's models run in a call, with ONNX Runtime's profiler."""

import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import onnxruntime

from tests.support.running.raw_session import run_session


class Steps(NamedTuple):
    model: int
    draft_model: int


def steps_taken(path, texts, **parameters):
    return _steps(node_runs(path, {}, text_utf8=texts, **parameters))


def node_runs(path, ready, **values):
    """How often each node runs in one call, by its name. The arguments are as in `run_session`."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options)
        run_session(session, ready, **values)
        events = json.loads(Path(session.end_profiling()).read_text())
    return Counter(it["name"] for it in events if it["cat"] == "Node")


def _steps(all_runs):
    runs = {name: count for name, count in all_runs.items() if "/decoder/" in name}
    of_draft = [count for name, count in runs.items() if "/draft/" in name]
    of_model = [count for name, count in runs.items() if "/draft/" not in name]
    return Steps(max(of_model), max(of_draft, default=0))
