"""Builds the programs that `inspect` prints, with the commands in their own first comment."""

import os
import re
import subprocess
from pathlib import Path

import onnxruntime

from onnxbake.scripts.snippets import go

LIBRARY = next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*"))
"""The Python package holds ONNX Runtime's usual shared library."""

ENVIRONMENT = {"ORT_DYLIB_PATH": str(LIBRARY), "CC": "cc", "CGO_ENABLED": "1"}


def shell(command, folder):
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def command_in(program, start):
    """Returns the command in the program's comments that begins with `start`."""
    return re.search(rf"^// ({start} .*)", program, re.MULTILINE)[1]


def build_c(program, folder):
    (folder / "call.c").write_text(program)
    if not (folder / "ORT").exists():
        (folder / "ORT" / "lib").mkdir(parents=True)
        (folder / "ORT" / "include").symlink_to(_headers(folder))
        for name in ("libonnxruntime.so", "libonnxruntime.so.1"):
            (folder / "ORT" / "lib" / name).symlink_to(LIBRARY)
    compiling = command_in(program, "cc").removesuffix(" && ./call")
    shell(f"{compiling} -std=c99 -pedantic -Wall -Wextra -Werror -isystem ORT/include", folder)
    return folder / "call"


def _headers(folder):
    """The Python package has no headers, but the Go binding has a copy of them."""
    return shell(
        f"go mod download {go.BINDING} && go list -m -f '{{{{.Dir}}}}' {go.BINDING}", folder
    ).strip()


def build_go(program, folder):
    (folder / "main.go").write_text(program)
    if not (folder / "go.mod").exists():
        shell(command_in(program, "go mod init"), folder)
    assert shell("gofmt -d main.go && go build -o call", folder) == ""
    return folder / "call"


def build_rust(program, folder):
    if not (folder / "call").exists():
        shell(f"cargo new --vcs none call && cd call && {command_in(program, 'cargo add')}", folder)
    (folder / "call" / "src" / "main.rs").write_text(program)
    shell("cargo rustc --config profile.dev.debug=0 -- --deny warnings", folder / "call")
    return folder / "call" / "target" / "debug" / "call"


BUILDERS = {"c": build_c, "go": build_go, "rust": build_rust}
"""Each returns the executable. It sets its folder up on first use, and may be given it again."""
