"""`python -m benchmarks` starts the right benchmarks. None of them is run here."""

import importlib
import subprocess

import pytest

from benchmarks.__main__ import BENCHMARKS, main
from benchmarks.data.workloads import PRECISIONS, T5


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("speed --model t5 --columns portable", {"model": [T5], "columns": ["portable"]}),
        ("quality --prompts 3", {"model": list(PRECISIONS), "prompts": 3}),
        ("optimizations --threads 1", {"threads": 1, "prompts": 500}),
        ("streaming --repeats 2", {"repeats": 2}),
        ("embedding --repeats 3", {"repeats": 3}),
        ("zero-shot --routing", {"routing": True, "tickets": 20}),
        ("static-embedding --repeats 3", {"repeats": 3}),
        ("grammar --repeats 3", {"repeats": 3}),
        ("interfaces --parts node --methods open", {"parts": ["node"], "methods": ["open"]}),
        ("java loading", {"table": "loading"}),
        ("javascript --places Node", {"places": ["Node"], "tasks": ["generate", "embed"]}),
        ("loading --precision int4 --peers", {"precision": ["int4"], "peers": []}),
        ("node-loading --threads 1", {"threads": 1}),
        ("memory long-text --kinds loop", {"table": "long-text", "kinds": ["loop"]}),
        ("tokenizers gpt2 --repeats 3", {"models": ["gpt2"], "repeats": 3}),
    ],
)
def test_a_benchmark_gets_its_own_arguments(monkeypatch, arguments, expected):
    module = importlib.import_module(BENCHMARKS[arguments.split()[0]])
    received = {}
    monkeypatch.setattr(module, "execute", lambda options: received.update(vars(options)))
    assert main(arguments.split()) == 0
    assert {name: received[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("failing", "count", "status"), [(None, len(BENCHMARKS), 0), ("quality", 2, 3)]
)
def test_without_a_name_all_run_until_one_fails(monkeypatch, failing, count, status):
    started = []

    def call(command):
        started.append(command[-1])
        return 3 if command[-1] == failing else 0

    monkeypatch.setattr(subprocess, "call", call)
    assert main([]) == status
    names = [
        "speed",
        "quality",
        "optimizations",
        "streaming",
        "embedding",
        "speech",
        "zero-shot",
        "static-embedding",
        "grammar",
        "interfaces",
        "java",
        "javascript",
        "loading",
        "node-loading",
        "nodes",
        "memory",
        "tokenizers",
    ]
    assert started == names[:count]


@pytest.mark.parametrize("part", ["whisper", "SmolLM2"])
def test_an_unknown_or_ambiguous_model_is_refused_with_the_known_ones(capsys, part):
    with pytest.raises(SystemExit):
        main(["speed", "--model", part])
    assert T5 in capsys.readouterr().err
