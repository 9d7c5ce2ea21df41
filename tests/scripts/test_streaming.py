"""`onnxbake run --stream` and `onnxbake chat`, and the other commands on a bundle that streams."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

import onnxbake
from onnxbake.builders.tasks.registry import TASKS
from onnxbake.scripts.records.plain_text import escaped
from tests.support.cases.stream_cases import BUNDLES, at_random
from tests.support.cases.streaming_bundles import bundle_of, path_of
from tests.support.inputs.texts import PROSE

pytestmark = pytest.mark.usefixtures("shared_sessions")

BRIEF = {"min_new_tokens": 6, "max_new_tokens": 6}
LONG = " ".join(PROSE[:3])


def flags(parameters):
    values = {n: ",".join(map(str, v)) if isinstance(v, list) else v for n, v in parameters.items()}
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


@pytest.fixture
def with_line_breaks(shelf):
    return at_random("a\n\\", shelf.oracle("qwen2").tokenizer) | BRIEF


@pytest.mark.parametrize("texts", [[], ["Hi", LONG]], ids=["lines", "arguments"])
def test_run_prints_the_same_with_stream(command, shelf, with_line_breaks, texts):
    run = "run", path_of(shelf, "chat-int8"), *texts, *flags(with_line_breaks)
    stdin = b"Hi\n\nbad \xff\n" + LONG.encode()
    code, output, errors = command(*run, "--max-input-length=40", stdin=stdin)
    assert command(*run, "--max-input-length=40", "--stream", stdin=stdin) == (code, output, errors)
    assert "the model read only 40 tokens" in errors
    assert output.count("\n") > 2 if texts else (code, output.count("\n")) == (1, 4)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("stream-t5", ["run", "a", "--stream", "--json"], "drop it or --json"),
        ("stream-t5", ["run", "a", "--stream", "-o", "a.txt"], "drop it or --output"),
        ("stream-t5", ["run", "--stream", "--format=jsonl"], "cannot write jsonl"),
        ("stream-t5", ["run", "a", "b", "--stream", "--top-p=2"], "top_p must be"),
        ("stream-t5", ["run", "a", "--stream", "--num-return-sequences=2"], "prints one answer"),
        ("messages-only", ["run", "a", "b", "--stream"], "--with stream"),
        ("stream-t5", ["chat"], "--with messages"),
        ("messages-only", ["chat", "--top-p=2"], "top_p must be"),
    ],
)
def test_what_cannot_work_is_refused_once(command, shelf, name, arguments, message):
    code, output, errors = command(arguments[0], path_of(shelf, name), *arguments[1:])
    assert (code, output, errors.count("\n")) == (1, "", 1) and message in errors


@pytest.mark.parametrize("name", ["chat-int8", "messages-only"])
def test_a_piped_chat_goes_on_after_a_turn_fails(command, shelf, with_line_breaks, name):
    talk = bundle_of(shelf, name).conversation("Be brief.", **with_line_breaks)
    first, second = (escaped(talk.send(text)) for text in ("Hi", "And?"))
    stdin = f"Hi\r\n\n{'word ' * 200}\nAnd?".encode()
    chat = "chat", path_of(shelf, name), "--system", "Be brief.", *flags(with_line_breaks)
    code, output, errors = command(*chat, stdin=stdin)
    assert (code, output) == (1, f"{first}\n\n\n{second}\n")
    (error,) = (line for line in errors.splitlines() if "error" in line)
    assert "standard input:3" in error and "--max-input-length" in error
    assert errors.count("the answer was cut off") == 2


_HOLD_AN_ANSWER = """
import sys, time
from onnxbake import Conversation
from onnxbake.scripts.cli import main

def held(talk, text, cancellation):
    for piece in stream(talk, text, cancellation=cancellation):
        yield piece
        while text == "No" and not cancellation.cancelled:
            time.sleep(0.01)

stream, Conversation.stream = Conversation.stream, held
sys.exit(main())
"""
"""The command, in which the answer to "No" waits after its first piece until it is cancelled."""


@contextmanager
def chat_in_mid_answer(shelf, parameters):
    """Yields the process, and the keyboard of its terminal."""
    arguments = "chat", path_of(shelf, "chat-int8"), "--threads=1", *flags(parameters)
    keyboard, terminal = pty.openpty()
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _HOLD_AN_ANSWER, *arguments], **pipes) as process:
        try:
            os.write(keyboard, b"No\n")
            assert process.stdout.read1()
            yield process, keyboard
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


@pytest.fixture
def letters(shelf):
    return at_random("a b c d e", shelf.oracle("qwen2").tokenizer) | BRIEF


def test_ctrl_c_forgets_the_turn_and_ctrl_d_ends_the_chat(shelf, letters):
    with chat_in_mid_answer(shelf, letters) as (process, keyboard):
        process.send_signal(signal.SIGINT)
        os.write(keyboard, b"Hi\n\x04")
        output, errors = process.communicate(timeout=60)
    expected = bundle_of(shelf, "chat-int8").generate("Hi", **letters)
    assert (process.returncode, output.decode()) == (0, f"\n{expected}\n")
    assert b"this turn is forgotten" in errors


@pytest.mark.slow
def test_sigterm_ends_the_chat(shelf, letters):
    with chat_in_mid_answer(shelf, letters) as (process, _):
        process.terminate()
        assert process.wait(60) == 130


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "chat-int8")) for n in BUNDLES]
)
def test_inspect_prints_a_call_that_uses_the_features(command, shelf, capsys, name):
    bundle = bundle_of(shelf, name)
    features = bundle.metadata["features"]
    report, call = command("inspect", path_of(shelf, name))[1].split("A call to paste:\n")
    assert ("state.*" in report, "state.status" in report) == ("stream" in features, False)
    assert ("while True" in call) == ("stream" in features)
    exec(call, {})
    if "messages" in features:
        turns = [("user", "Hi"), ("assistant", "Hello!"), ("user", "What is tea?")]
        expected = bundle.chat([{"role": role, "content": text} for role, text in turns])
    else:
        expected = bundle.generate(TASKS["generate"].example["text"])
    assert capsys.readouterr().out == f"{expected}\n"


def test_verify_compares_a_stream_and_a_conversation(command, shelf, monkeypatch):
    verify = "verify", path_of(shelf, "chat-int8"), "Hi"
    code, report, _ = command(*verify, "x" * 100)
    assert code == 0 and "streamed, second turn)" in report
    assert report.count("was not compared as a second turn") == 1

    def commit_another_answer(turn, result, state):
        commit(turn, result, state)
        turn._conversation.messages[-1]["content"] += "!"

    usual, commit = onnxbake.Stream.__next__, onnxbake.chat.conversation._Turn.commit
    monkeypatch.setattr(onnxbake.Stream, "__next__", lambda stream: usual(stream) + "!")
    monkeypatch.setattr("onnxbake.chat.conversation._Turn.commit", commit_another_answer)
    code, report, _ = command(*verify)
    assert code == 1 and "DIFFERENT (streamed)" in report and "DIFFERENT (second turn)" in report
