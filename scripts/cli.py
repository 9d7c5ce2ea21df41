"""The entry point of the `onnxbake` command: it runs a subcommand and reports its errors."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from onnxbake.errors import OnnxbakeError

_COMMANDS = ("build", "run", "chat", "grammar", "inspect", "verify")
"""Each is a module in `commands`. Only the one that runs is imported, so that it starts sooner."""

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
    version_help = "show program's version number and exit"
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help=version_help)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    chosen = [name for name in arguments[:1] if name in _COMMANDS]
    for name in chosen or _COMMANDS:
        module = import_module(f"onnxbake.scripts.commands.{name}")
        # No abbreviations: a flag added later must not change what a script means.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        command.set_defaults(command=module)
        module.add_arguments(command)
    if chosen:  # Only this way may texts follow flags.
        return command.parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments)


class _PrintVersion(argparse.Action):
    """argparse's own action needs the version beforehand, and finding it takes 10 ms."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"onnxbake {version('onnxbake')}")
        parser.exit()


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
