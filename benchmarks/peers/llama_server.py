"""llama.cpp with its own speculation, which its server has and its C interface lacks.

`llama-server` must be on the PATH, and be built for this processor: conda-forge's has no AVX2. It
listens on the loopback interface only. Its drafts have their default settings.
"""

import atexit
import json
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks.peers.backend import Generate, Output, read_prompting
from benchmarks.peers.llamacpp import (
    CONTEXT_TOKENS,
    FILE_NAME,
    LlamaCpp,
    quantize,
    refuse_slow_build,
)

_PROGRAM = "llama-server"
_HOST = "127.0.0.1"
_DRAFT_FILE_NAME = "draft.gguf"


def is_installed() -> bool:
    return shutil.which(_PROGRAM) is not None


class LlamaServer(LlamaCpp):
    """Drafts with `draft_model` at Q8_0, or if there is none, with n-grams of the text so far."""

    def __init__(self, *, draft_model: str | None) -> None:
        super().__init__(flash_attention=True)
        self._draft_model = draft_model

    def convert(self, model: str, precision: str, folder: Path) -> None:
        super().convert(model, precision, folder)
        if self._draft_model:
            quantize(self._draft_model, "int8", folder / _DRAFT_FILE_NAME)

    def loader(self, threads: int) -> Callable[[Path], Generate]:
        def load(folder: Path) -> Generate:
            flags = ["--model", str(folder / FILE_NAME), "--threads", str(threads)]
            if self._draft_model:
                flags += ["--spec-type", "draft-simple", "-md", str(folder / _DRAFT_FILE_NAME)]
            else:
                # ngram-mod would remember the answers of earlier calls, and draft them whole.
                flags += ["--spec-type", "ngram-simple"]
            template, _ = read_prompting(folder)
            complete = partial(_complete, _start(flags))
            return lambda texts, **given: [complete(template.format(it), **given) for it in texts]

        return load


def _start(flags: list[str]) -> int:
    """Starts a server that ends with this process. Returns its port, once it is ready."""
    with socket.create_server((_HOST, 0)) as placeholder:
        port: int = placeholder.getsockname()[1]
    command = [_PROGRAM, *flags, "--host", _HOST, "--port", str(port), "--offline", "--no-ui"]
    command += ["--ctx-size", str(CONTEXT_TOKENS), "--parallel", "1", "--cache-ram", "0"]
    command += ["--verbosity", "4"]  # Only then does it log the processor features that it uses.
    with tempfile.NamedTemporaryFile("a") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log)
        atexit.register(server.wait)
        atexit.register(server.terminate)  # The last one registered runs first.
        while server.poll() is None:
            with suppress(ConnectionError):
                _request(port, "GET", "/health")
                refuse_slow_build(Path(log.name).read_text(errors="replace"))
                return port
            time.sleep(0.1)
        raise RuntimeError(f"{_PROGRAM} failed:\n{Path(log.name).read_text(errors='replace')}")


def _complete(
    port: int,
    prompt: str,
    max_new_tokens: int,
    min_new_tokens: int = 0,
    num_beams: int = 1,
    do_sample: bool = False,
    **settings: Any,
) -> Output:
    if num_beams != 1 or min_new_tokens not in (0, max_new_tokens):
        raise ValueError(f"{_PROGRAM} has no beam search, and no least length but the greatest")
    request = {
        "prompt": prompt,
        "n_predict": max_new_tokens,
        "ignore_eos": min_new_tokens > 0,
        "cache_prompt": False,
        "return_tokens": True,
        "samplers": ["top_k", "temperature", "top_p"],
        **({} if do_sample else {"top_k": 1}),
        **settings,
    }
    answer = _request(port, "POST", "/completion", json.dumps(request))
    return Output(answer["content"], answer["tokens"])


def _request(port: int, method: str, path: str, body: str | None = None) -> Any:
    with closing(HTTPConnection(_HOST, port)) as connection:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        answer = json.load(connection.getresponse())
    if "error" in answer:
        raise ConnectionError(f"{_PROGRAM} answered {answer['error']}")
    return answer
