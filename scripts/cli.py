"""The entry point of the `onnxbake` command: it runs a subcommand and reports its errors."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from onnxbake.errors import OnnxbakeError
from onnxbake.scripts.commands import build, chat, grammar, inspect, run, verify

_COMMANDS = {
    "build": build,
    "run": run,
    "chat": chat,
    "grammar": grammar,
    "inspect": inspect,
    "verify": verify,
}
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # The exit statuses that shells use for SIGINT and SIGPIPE.


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    _prepare_process()
    try:
        return int(options.command.execute(options))
    except OnnxbakeError as error:
        print(f"onnxbake: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("onnxbake: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except OSError as error:
        # Python flushes standard output on exit, which would fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # The reader, such as `head`, has exited.
            return _BROKEN_PIPE
        print(f"onnxbake: error: {error}", file=sys.stderr)
        return 1


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="onnxbake", description="Text in and text out of one ONNX file."
    )
    parser.add_argument("--version", action="version", version=f"onnxbake {version('onnxbake')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        # No abbreviations: a flag added later must not change what a script means.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        command.set_defaults(command=module)
        module.add_arguments(command)
    if arguments and arguments[0] in _COMMANDS:  # Only this way may texts follow flags.
        return commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments)


def _prepare_process() -> None:
    """Sets up signals, one-line warnings, quiet libraries and UTF-8 output."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    warnings.formatwarning = lambda message, *_, **__: f"onnxbake: warning: {message}\n"
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


if __name__ == "__main__":
    sys.exit(main())
