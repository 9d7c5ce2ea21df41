"""The programs that `inspect` prints in C, Go and Rust compile, and print the wrapper's results."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest

import onnxbake
from onnxbake.builders.tasks.registry import TASKS, task_of
from onnxbake.scripts.snippets import CALLS
from tests.support.cases import stream_cases
from tests.support.checkpoints.tiny import bake_untried
from tests.support.inputs.sounds import tones
from tests.support.inputs.spans import GLUED
from tests.support.running.compilers import BUILDERS, ENVIRONMENT

AWKWARD_NAME = 'a "); } \\n \\u000a ??- */ $path {0} %s é😀\u202e\n// b.onnx'
"""Each part of this would end a literal, or change it, in some language or template."""

MESSAGES = [
    {"role": role, "content": text}
    for role, text in [("user", "Hi"), ("assistant", "Hello!"), ("user", "What is tea?")]
]
_LONG = {"min_new_tokens": 30, "max_new_tokens": 30}
"""These are enough tokens for a stream to pause several times."""


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(it, marks=[pytest.mark.programs, pytest.mark.xdist_group(it)])
        for it in BUILDERS
    ],
)
def project(request, tmp_path_factory):
    return request.param, tmp_path_factory.mktemp(request.param)


@pytest.fixture
def compiled(project, command):
    """Returns a function that compiles the program for a bundle, and returns one that runs it."""
    language, folder = project

    def compile_for(path):
        code, program, _ = command("inspect", path, "--call", "--language", language)
        assert code == 0 and program.isascii()
        executable = BUILDERS[language](program, folder)
        options = {"cwd": folder, "env": os.environ | ENVIRONMENT, "timeout": 300}
        return lambda: subprocess.run([executable], capture_output=True, **options)

    return compile_for


@pytest.fixture
def printed(compiled):
    def run(path):
        done = compiled(path)()
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    return run


def opened(path):
    """Returns the bundle, and the texts that its programs feed."""
    bundle = onnxbake.Bundle(path, threads=1)
    return bundle, list(task_of(bundle).example.values())


def test_it_generates_and_prints_the_first_of_several_results(shelf, printed):
    path = shelf.path(defaults={"num_beams": 3, "num_return_sequences": 2, **_LONG})
    bundle, (text,) = opened(path)
    first, second = bundle.generate(text)
    assert printed(path) == f"{first}\n" != f"{second}\n"


def test_it_streams_a_conversation_with_any_character(shelf, printed):
    awkward = stream_cases.at_random("😀明\0", shelf.oracle("qwen2").tokenizer) | {"do_sample": 1}
    defaults = awkward | {"min_new_tokens": 100, "max_new_tokens": 100}
    path = shelf.path("qwen2", "loop", features="grammar,messages,stream", defaults=defaults)
    expected = opened(path)[0].chat(MESSAGES)
    assert "\0" in expected and not expected.isascii()
    assert printed(path) == f"{expected}\n"


def test_it_streams_with_string_tensors(shelf, printed):
    path = shelf.path("t5", "loop", features="stream", io="text", defaults=_LONG)
    bundle, (text,) = opened(path)
    assert printed(path) == f"{bundle.generate(text)}\n" != "\n"


@pytest.mark.parametrize("options", [{}, {"io": "text"}], ids=["bytes", "strings"])
def test_it_finds_entities_in_a_text_with_any_character(shelf, printed, monkeypatch, options):
    text = " ".join([AWKWARD_NAME, *GLUED])
    monkeypatch.setattr(type(TASKS["token-classification"]), "text_inputs", {"text": text})
    path = shelf.encoder_path("bert", "token-classification", **options)
    bundle, _ = opened(path)
    lines = [f"{it.label}\t{it.text}\n" for it in bundle.entities(text)]
    assert len(lines) > 1 and printed(path) == "".join(lines)


def test_it_classifies(shelf, printed):
    path = shelf.encoder_path("bert", "text-classification")
    bundle, (text,) = opened(path)
    assert printed(path) == f"{bundle.classify(text).label}\n"


@pytest.mark.parametrize("task", ["embed", "rerank"])
def test_it_prints_each_float_exactly(shelf, printed, task):
    path = shelf.encoder_path("bert", task)
    bundle, texts = opened(path)
    expected = getattr(bundle, task)(*texts[::-1])  # The query comes first.
    np.testing.assert_array_equal(np.float32(json.loads(printed(path))), np.float32(expected))


def test_it_answers_a_question(shelf, printed, tmp_path):
    path = bake_untried(shelf.reader("bert"), tmp_path / "answers.onnx")
    bundle, texts = opened(path)
    assert printed(path) == f"{bundle.answer(*texts).answer}\n" != "\n"


@pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")
def test_it_transcribes(shelf, printed, tmp_path):
    path = shutil.copy(shelf.whisper_path(features="stream"), tmp_path)
    tones(3).tofile(tmp_path / "speech.f32")
    assert printed(path).strip(" \n") == opened(path)[0].transcribe(tones(3)).text.strip("\n") != ""


@pytest.fixture
def tokenizer(shelf, tmp_path):
    """A bundle that only tokenizes, under the awkward name."""
    path = tmp_path / AWKWARD_NAME
    path.parent.mkdir(parents=True)
    return bake_untried(shelf.checkpoint("t5"), path, task="tokenize")


def test_it_tokenizes_from_any_path_and_fails_with_the_runtimes_message(compiled, tokenizer):
    bundle, (text,) = opened(tokenizer)
    run = compiled(tokenizer)
    assert run().stdout.decode() == f"{bundle.tokenize(text)}\n"
    shutil.rmtree(tokenizer.parent)
    done = run()
    assert (done.returncode, done.stdout) == (1, b"") and b"exist" in done.stderr


def test_no_name_in_a_file_becomes_code(command, tokenizer):
    model = onnx.load(tokenizer)
    model.graph.input.append(onnx.helper.make_tensor_value_info('"); exit(', 7, ["n"]))
    kept = [it for it in model.metadata_props if it.key == "onnxbake"]
    model.ClearField("metadata_props")
    model.metadata_props.extend(kept)
    onnx.save(model, "edited.onnx")
    for language in CALLS:
        code, program, _ = command("inspect", "edited.onnx", "--call", "--language", language)
        assert code == 0 and '"); exit(' not in program
