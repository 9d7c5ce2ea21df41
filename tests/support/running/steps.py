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
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options)
        run_session(session, {}, text_utf8=texts, **parameters)
        events = json.loads(Path(session.end_profiling()).read_text())
    runs = Counter(it["name"] for it in events if "/decoder/" in it["name"])
    of_draft = [count for name, count in runs.items() if "/draft/" in name]
    of_model = [count for name, count in runs.items() if "/draft/" not in name]
    return Steps(max(of_model), max(of_draft, default=0))
