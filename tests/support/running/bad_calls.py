"""Makes bad calls on a raw session, under a memory cap: `python bad_calls.py BUNDLE`.

It prints, as JSON, each call's error and whether the session still worked after it.
"""

import json
import resource
import sys

import numpy as np
import onnxruntime

MEMORY_CAP = 2**31
NAN, INFINITY, MIB = float("nan"), float("inf"), 2**20
DTYPES = {"string": object, "uint8": np.uint8, "int64": np.int64, "float": np.float32}


def rows(*texts):
    width = max(map(len, texts))
    return np.stack([np.frombuffer(text.ljust(width, b"\xff"), np.uint8) for text in texts])


def as_bytes(*texts):
    return lambda: {"text": [], "text_utf8": rows(*texts)}


_RANGES = {
    "max_length must be at least 1": [0, -1, -(2**63)],
    "max_new_tokens must be at least 0": [-1, -5],
    "min_length must be at least 0": [-1],
    "min_new_tokens must be at least 0": [-1],
    "num_beams must be from 1 to 64": [0, 65, 2**32 + 1, -1],
    "num_return_sequences must be from 1 to 64": [0, 65, 2**63 - 1],
    "no_repeat_ngram_size must be at least 0": [-1],
    "top_k must be at least 0": [-1],
    "temperature must be finite and at least 0": [-0.1, NAN, INFINITY],
    "top_p must be from 0 to 1": [-0.1, 1.1, NAN, INFINITY],
    "min_p must be from 0 to 1": [-0.1, 1.1, NAN],
    "repetition_penalty must be finite and above 0": [0, -1, NAN, INFINITY],
    "length_penalty must be finite": [NAN, INFINITY, -INFINITY],
    "do_sample must be 0 or 1": [2, -1],
    "forced_bos_token_id must be a token id from 0 to 167, or -1": [168, -2],
    "suppress_tokens must be token ids from 0 to 167, or -1 alone": [168, -2, [3, -1]],
    "eos_token_id must be token ids from 0 to 167, or -1 alone": [168, -2, [1, 2**40], [-1, -1]],
    "max_input_length must be at least 1": [0, -1],
    "apply_template must be 0 or 1": [2, -1],
    "max_length must be at least 2": [1],
}
"""Values that are out of range, by the expected message. Its first word names the parameter."""

_SINGLE = [message.split()[0] for message in _RANGES if "ids" not in message]
_INVALID_UTF8 = [
    *(b"\x80", b"a\xc3", b"\xc3a", b"\xc3\xa9\xa9", b"\xc0\xaf", b"\xe0\x80\xaf", b"\xed\xa0\x80"),
    *(b"\xf0\x80\x80\xaf", b"\xf4\x90\x80\x80", b"\xf8\x88\x80\x80\x80", b"\xfe", b"a\xffb"),
]
_TOO_LONG = "must be at most 1 MiB"
_CONFLICT = "num_beams must be 1 when sampling"
_ORDER = "min_length or min_new_tokens must not be above max_length or max_new_tokens"

CALLS = [
    *((m, {m.split()[0]: value}) for m, values in _RANGES.items() for value in values),
    *((f"{name} must have one value", {name: [1, 1]}) for name in sorted({*_SINGLE, "seed"})),
    (_ORDER, {"min_length": 9, "max_length": 8}),
    (_ORDER, {"min_new_tokens": 8, "max_length": 8}),
    (_ORDER, {"min_length": 2**63 - 1, "max_new_tokens": 8}),
    (_CONFLICT, {"num_beams": 2, "do_sample": 1}),
    *(
        (_CONFLICT, {"num_beams": 2, name: 1})
        for name in ("temperature", "top_p", "top_k", "min_p")
    ),
    ("num_return_sequences must be at most num_beams", {"num_return_sequences": 2}),
    ("num_return_sequences must be at most", {"num_return_sequences": 3, "num_beams": 2}),
    ("stop needs num_beams to be 1", {"stop": rows(b"."), "num_beams": 2}),
    ("stop must be valid UTF-8", {"stop": rows(b"\xc3")}),
    ("stop must be at most 64 strings", {"stop": rows(*[b"a"] * 65)}),
    ("stop must be at most 64 strings of at most 256 bytes", {"stop": rows(b"a" * 257)}),
    ("must not be among suppress_tokens", {"forced_bos_token_id": 5, "suppress_tokens": [4, 5]}),
    (" must be at most ", {"max_length": 2**63 - 1}),
    ("give rows in text or in text_utf8, not in both", {"text_utf8": rows(b"a")}),
    *(("must be valid UTF-8", as_bytes(b"fine", data)) for data in _INVALID_UTF8),
    # S8 leaves room for a NUL, because ONNX Runtime 1.23 reads a bytes array until it finds one.
    *(("text must be valid UTF-8", {"text": np.array([data], "S8")}) for data in _INVALID_UTF8),
    (f"text {_TOO_LONG}", lambda: {"text": ["a " * (MIB // 2) + "a"]}),
    (f"text {_TOO_LONG}", lambda: {"text": ["é " * (MIB // 2)]}),
    (f"text {_TOO_LONG}", lambda: {"text": ["a" * 64 * MIB]}),
    (f"text_utf8 {_TOO_LONG}", lambda: as_bytes(b"a " * (MIB // 2) + b"a")()),
    (f"text_utf8 {_TOO_LONG}", lambda: as_bytes(b"a" * 64 * MIB)()),
    ("at most 16 KiB in a run", {"text": ["l" * (2**14 + 2)]}),
    ("at most 16 KiB in a run", lambda: {"text": ["l" * MIB]}),
    ("text must have at most 1024 rows", {"text": ["a"] * 1025}),
    ("text must have at most 1024 rows", lambda: as_bytes(*[b"a"] * 10**5)()),
    ("rows x beams x new tokens", {"text": ["a"] * 1024, "num_beams": 64, "max_new_tokens": 1}),
    ("rows x beams x new tokens", {"text": ["a"] * 2, "num_beams": 64, "max_length": 4096}),
    ("at most 8192 tokens", lambda: {"text": ["a " * 10**5], "max_input_length": 10**9}),
    ("rows x input tokens", lambda: {"text": ["a " * 999] * 200, "max_input_length": 999}),
    ("rows x input tokens", lambda: {"text": ["a " * 8000] * 2, "max_input_length": 8000}),
]
"""Pairs of a part of the expected message and the inputs. A function builds large inputs late."""


def main(path):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def call(**values):
        feeds = {}
        for item in session.get_inputs():
            value = {"text": ["hello"], **values}.get(item.name, np.empty([0] * len(item.shape)))
            is_raw = getattr(value, "dtype", np.dtype(int)).kind == "S"  # Bytes in a string tensor.
            feeds[item.name] = np.array(value, None if is_raw else DTYPES[item.type[7:-1]], ndmin=1)
        return session.run(["output_ids"], feeds)[0].tolist()

    good, report = call(max_new_tokens=4), []
    for _, values in CALLS:
        try:
            call(**(values() if callable(values) else values))
            error = "no error"
        except Exception as failure:
            error = str(failure)
        report.append((error, call(max_new_tokens=4) == good))
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1])
