"""Talk with a bundle. Ctrl-C stops an answer and forgets that turn, and Ctrl-D ends the chat."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NoReturn

from onnxbake.builders.tasks.generate.task import Generate
from onnxbake.bundle import Bundle
from onnxbake.calling.cancellation import Cancellation
from onnxbake.calling.incomplete import is_constrained
from onnxbake.calling.outputs import Result
from onnxbake.calling.truncation import CONVERSATION, truncation_message
from onnxbake.chat.conversation import Conversation
from onnxbake.errors import BundleError, IncompleteAnswerError, InputError
from onnxbake.scripts import parameter_flags, rows
from onnxbake.scripts.interruptible import run_interruptibly
from onnxbake.scripts.records.input_file import InputFile
from onnxbake.scripts.records.plain_text import read_lines
from onnxbake.scripts.records.row import Row
from onnxbake.scripts.reporting import report
from onnxbake.scripts.streaming import can_stream, print_answer

_PROMPT = "> "


class _CtrlC(BaseException):
    """Raised in place of `KeyboardInterrupt`, which SIGTERM raises too and which ends a command."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="FILE")
    add("--system", metavar="TEXT", help="the system message (default: the one that was baked)")
    add("--threads", type=rows.positive, metavar="N", help="default: all cores")
    add("--no-checksum", action="store_true", help="open the bundle without checking its CRC-32")
    parameter_flags.add_arguments(parser, [Generate()])


def execute(options: argparse.Namespace) -> int:
    bundle = Bundle(options.bundle, threads=options.threads, checksum=not options.no_checksum)
    given = parameter_flags.given(options)
    talk = bundle.conversation(options.system, **given)
    # An empty batch checks the parameters once, so that not every turn fails.
    run_interruptibly(lambda cancellation: bundle.run([], cancellation=cancellation, **given))
    is_typed = os.isatty(0)
    if is_typed and not can_stream(bundle):
        report("answers come whole: to see them as they are written, bake --with messages,stream")
    escape = not (is_typed and sys.stdout.isatty())
    # A program that reads the answers must not get the first half of a constrained one.
    streams = can_stream(bundle) and not (escape and is_constrained(bundle.metadata, given))
    failed = 0
    for row in _typed_rows() if is_typed else read_lines(InputFile("-", None)):
        if row.is_skipped:
            print(flush=True)  # Each answer stays on the line of its message.
        else:
            failed += not _take_turn(bundle, talk, row, streams=streams, escape=escape)
    return int(failed > 0 and not is_typed)


def _take_turn(
    bundle: Bundle, talk: Conversation, row: Row, *, streams: bool, escape: bool
) -> bool:
    """Prints the answer to one message, or why there is none. Returns whether all went well."""

    def answer(show: Callable[[str], None], cancellation: Cancellation) -> Result:
        if row.error:
            raise InputError(row.error)
        if streams:
            for piece in talk.stream(row.text, cancellation=cancellation):
                show(piece)
        else:
            show(talk.send(row.text, cancellation=cancellation))
        assert talk.last_result is not None
        return talk.last_result

    count_before = len(talk.messages)
    try:
        with _catching_ctrl_c():
            result = print_answer(answer, escape=escape)
    except _CtrlC:
        del talk.messages[count_before:]  # The answer may have ended at the same moment.
        report("stopped: this turn is forgotten")
        return False
    except IncompleteAnswerError as error:
        forgotten = "this turn is forgotten" + ("" if streams else f", and began {error.partial!r}")
        report(f"error: {row.place}: {_with_flag(str(error))} ({forgotten})")
        return False
    except (InputError, BundleError) as error:
        report(f"error: {row.place}: {_with_flag(str(error))}")
        return False
    if result.truncated:
        message = truncation_message(bundle, CONVERSATION)
        report(f"warning: {row.place}: {_with_flag(message)}")
    if result.finish_reason == "length":
        cure = "give a higher --max-new-tokens, or in a long chat a lower --max-input-length"
        report(f"warning: {row.place}: the answer was cut off: {cure}")
    return True


def _with_flag(message: str) -> str:
    """A chat is bound to reach these limits, so their cures are spelled as they must be typed."""
    for verb in ("give", "give a higher"):
        message = message.replace(f"{verb} max_input_length", f"{verb} --max-input-length")
    return message.replace("higher max_new_tokens", "higher --max-new-tokens")


def _typed_rows() -> Iterator[Row]:
    """Yields each line that a person types, until Ctrl-D. Ctrl-C drops the line being typed."""
    numbers = count(1)
    while True:
        try:
            with _catching_ctrl_c():
                text = _ask()
        except _CtrlC:
            print(file=sys.stderr)
            report("press Ctrl-D to end the chat")
        except UnicodeDecodeError:
            report(f"error: this line is not {sys.stdin.encoding}: check the terminal's encoding")
        except EOFError:
            print(file=sys.stderr)
            return
        else:
            if text.strip():
                yield Row(f"message {next(numbers)}", text)


def _ask() -> str:
    if sys.stdout.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 (it gives `input` line editing and a history)
        return input(_PROMPT)
    print(_PROMPT, end="", file=sys.stderr, flush=True)  # `input` would put it among the answers.
    return input()


@contextmanager
def _catching_ctrl_c() -> Iterator[None]:
    """In this block, the first Ctrl-C raises `_CtrlC`, and any more are ignored."""

    def interrupt(*_: object) -> NoReturn:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise _CtrlC

    usual = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
