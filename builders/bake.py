"""`onnxbake.bake`: from a checkpoint to a bundle that has been run once."""

import json
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, get_args

import onnx
import onnx_ir as ir

from onnxbake.builders import output as saving
from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.defaults import read_defaults
from onnxbake.builders.families import family_for
from onnxbake.builders.metadata import describe
from onnxbake.builders.tasks.generate import generate
from onnxbake.builders.tokenizer import SourceTokenizer
from onnxbake.builders.weights import Weights
from onnxbake.bundle import Bundle
from onnxbake.errors import BakeError, BundleError, InputError
from onnxbake.graphs import limits
from onnxbake.graphs.core.export import to_proto
from onnxbake.graphs.core.trace import model_graph
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.layers import Layers
from onnxbake.graphs.parameters import PARAMETERS
from onnxbake.graphs.search.contrib import ContribEngine
from onnxbake.graphs.text.edges import Io
from onnxbake.graphs.text.prompt import Prompter
from onnxbake.session import METADATA_KEY

_PROTOBUF_LIMIT = 2**31 - 2**24
"""What one ONNX file can hold, less room for the nodes."""


def bake(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    task: str | None = None,
    search: str = "contrib",
    tokenizer: str = "graph",
    io: Io = "both",
    precision: str = "fp32",
    expose: str | Collection[str] = "all",
    defaults: Mapping[str, Any] | None = None,
    preset: str | None = None,
    prefix: str | None = None,
    revision: str | None = None,
    progress: Callable[[str], object] | None = None,
) -> Path:
    """Bake `model`, a hub id or a folder, into the file `output`, and return its path.

    The options are those of `onnxbake build`, with `defaults` for `--set`. `progress` is called
    with a few words before each stage. On any failure, `output` is left as it was.
    """
    task = _one_of("task", task or "generate", ["generate"])
    _one_of("search", search, ["contrib"])
    _one_of("tokenizer", tokenizer, ["graph"])
    _one_of("precision", precision, ["fp32"])
    _one_of("io", io, get_args(Io))
    exposed = _exposed(expose)
    chosen = {**(defaults or {}), **({} if prefix is None else {"prefix": prefix})}
    report, path = progress or (lambda _: None), Path(output)

    with saving.replacing(path) as temporary:
        report(f"Reading {model}")
        checkpoint = Checkpoint.find(os.fspath(model), revision)
        config = checkpoint.json("config.json")
        family, weights = family_for(config), Weights(checkpoint)
        try:
            network = family(config, weights, Layers(weights))
            source = SourceTokenizer.load(checkpoint)
            longest = min(source.max_length, limits.INPUT_TOKENS)
            baked = read_defaults(checkpoint, preset, chosen, network.vocab_size, longest)
            report("Building the graph")
            prompter = Prompter(source.compile(), baked.prefix, source.cuts_from_left)
            with model_graph("onnxbake") as graph:
                generate(network, prompter, ContribEngine(), baked, exposed, io)
        except UnsupportedError as error:
            raise BakeError(f"{error} is not supported: use a checkpoint without it") from error

        report(f"Writing {path}")
        choices = {"task": task, "engine": search, "tokenizer": tokenizer, "precision": precision}
        saving.write(temporary, _serialize(graph, describe(checkpoint, baked, **choices)), path)
        report("Running it once")
        _try_out(temporary)
    return path


def _one_of(option: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise BakeError(f"this version has no --{option} {value}: use {' or '.join(choices)}")
    return value


def _exposed(expose: str | Collection[str]) -> list[str]:
    if isinstance(expose, str):
        named = {"all": list(PARAMETERS), "none": []}
        expose = named.get(expose, [name.strip() for name in expose.split(",")])
    for name in expose:
        if name not in PARAMETERS:
            raise BakeError(f"cannot expose {name!r}: use all, none, or {', '.join(PARAMETERS)}")
    return list(expose)


def _serialize(graph: ir.Graph, metadata: Mapping[str, Any]) -> bytes:
    proto = to_proto(graph)
    onnx.helper.set_model_props(proto, {METADATA_KEY: json.dumps(metadata)})
    return proto.SerializeToString()


def _try_out(path: Path) -> None:
    """An empty batch meets every check of the defaults. A text then meets the model."""
    try:
        bundle = Bundle(path)
        bundle.run([])
        brief = {"max_new_tokens": 4} if "max_new_tokens" in bundle.parameters else {}
        bundle.run("Hello, world.", cancellation=None, **brief)
    except InputError as error:
        raise BakeError(
            f"the baked defaults do not work ({error}): change them with --set"
        ) from error
    except BundleError as error:
        raise BakeError(f"the bundle failed its first run, and was not kept: {error}") from error
