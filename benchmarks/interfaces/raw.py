"""Calls a bundle with ONNX Runtime alone. It imports nothing of ours, so that it starts at once.

As a script, it is what a user would write in place of `onnxbake run`. Its arguments are a case as
JSON, a file with a line for each row of the case's last text input, and the rows of a batch.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime

_DTYPES = {"string": object, "float": np.float32}
_PADDING = b"\xff"
_PAUSED = 3


def open_session(path: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # As in the wrappers, so that both do the same work.
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


class Raw:
    def __init__(self, path: str, parameters: Mapping[str, int], outputs: list[str]) -> None:
        self._session, self._outputs = open_session(path), outputs
        self._feeds = {}
        for item in self._session.get_inputs():
            kind = item.type.removeprefix("tensor(").removesuffix(")")
            self._feeds[item.name] = np.empty((0,) * len(item.shape), _DTYPES.get(kind, kind))
        self._feeds |= {name: np.array([value], np.int64) for name, value in parameters.items()}
        self._state = [name for name in self._feeds if name.startswith("state.")]
        self._with_state = outputs + [f"next_{name}" for name in self._state]

    def call(self, texts: Mapping[str, Sequence[str]]) -> list[Any]:
        """Returns each output: a list of str for a text, and else its array."""
        values = self._session.run(self._outputs, self._feeds | _utf8(texts))
        return [_decoded(value) if value.dtype == np.uint8 else value for value in values]

    def stream(self, texts: Mapping[str, Sequence[str]]) -> Iterator[str]:
        given = _utf8(texts)
        while True:
            piece, reason, *state = self._session.run(self._with_state, self._feeds | given)
            yield piece.tobytes().decode()
            if reason.item() != _PAUSED:
                return
            given = dict(zip(self._state, state, strict=True))


def _utf8(texts: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    feeds = {}
    for name, column in texts.items():
        rows = [text.encode() for text in column]
        width = max(map(len, rows))
        padded = b"".join([row.ljust(width, _PADDING) for row in rows])
        feeds[f"{name}_utf8"] = np.frombuffer(padded, np.uint8).reshape(len(rows), width)
    return feeds


def _decoded(texts: Any) -> list[str]:
    return [row.tobytes().rstrip(_PADDING).decode() for row in texts]


def _print_results(case: dict[str, Any], path: str, batch_size: int) -> None:
    raw = Raw(case["bundle"], case["parameters"], case["outputs"])
    *shared, name = case["texts"]
    with open(path, encoding="utf-8") as file:  # noqa: PTH123 (pathlib is slow to import)
        lines = file.read().splitlines()
    for start in range(0, len(lines), batch_size):
        rows = lines[start : start + batch_size]
        texts = {name: rows} | {other: case["texts"][other][:1] * len(rows) for other in shared}
        columns = [it if isinstance(it, list) else it.tolist() for it in raw.call(texts)]
        for result in zip(*columns, strict=True):
            print(json.dumps(result))


if __name__ == "__main__":
    _print_results(json.loads(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
