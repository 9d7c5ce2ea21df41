"""Bake a model into one ONNX file."""

import argparse
import gc
import json
import shlex
import sys
import time
from typing import Any

from onnxbake import data_file
from onnxbake.graphs.parameters import PARAMETERS, PARAMETERS_BY_TASK

_WORDS = {"none": None, "null": None, "true": True, "false": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a hub id or a checkpoint folder")
    add("-o", "--output", metavar="FILE", required=True, help="the bundle to write")
    add("--task", metavar="|".join(PARAMETERS_BY_TASK), help="default: from the architecture")
    add("--search", metavar="contrib|loop", help="default: contrib, unless beams need loop")
    add("--tokenizer", metavar="graph|extensions", default="graph", help="default: graph")
    add("--precision", metavar="fp32|int8|int4", default="fp32", help="default: fp32")
    add("--no-shortlist", dest="shortlist", action="store_false", help="score all tokens alike")
    add("--no-speculation", dest="speculation", action="store_false", help="one token a step")
    add("--io", metavar="both|text|bytes", help="string tensors, UTF-8 or both (the default)")
    add("--portable", action="store_true", help="loop search, bytes and standard operators only")
    add("--expose", metavar="all|none|NAME,NAME", default="all", help="parameters to make inputs")
    add(
        "--set",
        metavar="NAME=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="a default to bake, such as num_beams=4 or suppress_tokens=3,7; may be repeated",
    )
    add("--preset", metavar="NAME", help="an entry of task_specific_params, such as summarization")
    add("--prefix", metavar="TEXT", help="text to put before every input")
    add("--system", metavar="TEXT", help="a system message for the chat template")
    add("--no-chat", dest="chat", action="store_false", help="leave the chat template out")
    add("--source-lang", metavar="L", help="the language to translate from, such as eng_Latn")
    add("--target-lang", metavar="L", help="the language to translate into")
    add("--variant", metavar="NAME", help="which files of an Optimum export, such as q4f16")
    add("--revision", metavar="R", help="a branch, tag or commit on the hub")


def execute(options: argparse.Namespace) -> int:
    start = time.monotonic()
    gc.set_threshold(1_000_000)  # Little of what a bake makes is garbage. This saves a sixth.
    from onnxbake.builders.bake import bake  # The other commands start faster without it.

    path = bake(
        options.model,
        options.output,
        task=options.task,
        search=options.search,
        tokenizer=options.tokenizer,
        io=options.io,
        portable=options.portable,
        precision=options.precision,
        shortlist=options.shortlist,
        speculation=options.speculation,
        expose=options.expose,
        defaults=dict(options.set),
        preset=options.preset,
        prefix=options.prefix,
        system=options.system,
        chat=options.chat,
        source_lang=options.source_lang,
        target_lang=options.target_lang,
        variant=options.variant,
        revision=options.revision,
        progress=lambda stage: print(f"{stage} ...", file=sys.stderr),
    )
    files, seconds = data_file.files(path), time.monotonic() - start
    size, names = sum(file.stat().st_size for file in files) / 1e6, " and ".join(map(str, files))
    print(f"Baked {options.model} into {names}: {size:.1f} MB, in {seconds:.0f} s.")
    print(f"Try it with `onnxbake run {shlex.quote(str(path))} {_example(options)}`.")
    gc.freeze()  # Nor is there any need to look through it all on exit.
    return 0


def _example(options: argparse.Namespace) -> str:
    from onnxbake.builders.checkpoint.folder import Checkpoint
    from onnxbake.builders.tasks import task_of

    task = options.task or task_of(Checkpoint.find(options.model, options.revision))
    return '"a question" --context "some text"' if task == "question-answering" else '"some text"'


def _setting(argument: str) -> tuple[str, Any]:
    name, equals, text = argument.partition("=")
    name = name.strip().replace("-", "_")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {argument} as NAME=VALUE")
    if text.lower() in _WORDS:
        return name, _WORDS[text.lower()]
    kind = PARAMETERS[name].kind if name in PARAMETERS else None
    if kind == "strings" and not text.startswith('["'):
        return name, text
    try:
        return name, json.loads(f"[{text.strip('[]')}]" if kind == "ids" else text)
    except ValueError:
        if kind == "strings":
            raise argparse.ArgumentTypeError(f"{text} is not a whole JSON list") from None
        return name, _number_or_text(text)


def _number_or_text(text: str) -> float | str:
    """JSON has no `.5`."""
    try:
        return float(text)
    except ValueError:
        return text
