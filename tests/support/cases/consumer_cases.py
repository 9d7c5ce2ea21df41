"""The cases that every wrapper must pass: `python -m tests.support.cases.consumer_cases FOLDER`.

FOLDER gets tiny bundles, and cases.json with the Python wrapper's outcome for each call. A case
has a `name`, a `bundle` file, a `task`, its `texts` by input name and its `parameters`. It then
has `results` (for each row, with the fields of `Result` or `Answer`) or an `error`. That
is an `InputError`'s message, or "BundleError: " and the message of one of those.
`encoder_cases.py` adds those of the tasks that read a text with an encoder.

The bundles of earlier releases, from tests/released, are copied in with their recorded cases.

FOLDER also gets streams.json, with the cases of `--with stream` and `--with messages`.
`stream_cases.py` explains its format, `tool_cases.py` that of tools.json, and `speech_cases.py`
that of speech.json.
"""

import dataclasses
import gc
import json
import sys
import tempfile
from pathlib import Path

import torch

import onnxbake
from tests.support.cases import (
    encoder_cases,
    released_cases,
    speech_cases,
    stream_cases,
    tool_cases,
)
from tests.support.cases.case_bundles import CaseBundles
from tests.support.checkpoints.tiny import make_checkpoint
from tests.support.checkpoints.tiny_readers import make_reader
from tests.support.inputs.spans import CLUSTERS
from tests.support.inputs.texts import PROSE

AWKWARD = ["😀 and 𠮷", "明天会下雨吗？", "nul\0in the middle", "\ufeffé\u0301 \ufffd", ""]
BUNDLES = {
    "t5": (make_checkpoint, "t5", {}),
    "pegasus": (make_checkpoint, "pegasus", {}),
    "qwen2": (make_checkpoint, "qwen2", {}),
    "portable": (make_checkpoint, "gpt2", {"portable": True}),
    "int4": (make_checkpoint, "qwen2", {"precision": "int4"}),
    "portable-int4": (make_checkpoint, "t5", {"precision": "int4", "portable": True}),
    "few-parameters": (make_checkpoint, "t5", {"expose": "stop,max_new_tokens"}),
    "answers": (make_reader, "roberta", {"portable": True}),
    "tokens": (make_checkpoint, "gpt2", {"task": "tokenize", "io": "text"}),
}
METHODS = {"generate": "run", "question-answering": "answer", "tokenize": "tokenize"}
_SEARCHES = {
    "greedy": {},
    "beams": {"num_beams": 3, "num_return_sequences": 2, "length_penalty": 0.5},
    "seeded sampling": {
        "top_p": 0.9,
        "temperature": 1.5,
        "seed": -(2**52),
        "num_return_sequences": 2,
    },
    "logits processors": {
        "stop": ["e", "明"],
        "suppress_tokens": [5, 6],
        "repetition_penalty": 1.3,
    },
    "a cleared list": {"eos_token_id": []},
    "cut input": {"max_input_length": 48, "apply_template": 1},
}
_ERRORS = [{"num_beams": 65}, {"top_p": 1.5}, {"num_beams": 2, "top_k": 5}]
_REFUSALS = [
    ("t5", "a bad method", "tokenize", {}),
    ("answers", "a bad method", "generate", {}),
    ("released-answers", "a bad method", "generate", {}),
    ("released-0.2-entities", "a bad method", "generate", {}),
    ("t5", "bad choices", "generate", {"choices": ["a"]}),
    ("released-loop", "bad choices", "generate", {"choices": ["a"]}),
    ("t5", "bad chunks", "generate", {"chunk_tokens": 2}),
    ("few-parameters", "a bad parameter", "generate", {"top_k": 2}),
]
"""What a wrapper refuses by itself: the bundle, the case's name, its task and its parameters."""


def calls(name, tokenizer):
    if name == "tokens":
        yield "tokens", {"text": [*PROSE[:2], "明天", ""]}, {}
    elif name == "few-parameters":
        yield "a cleared list", {"text": PROSE[:1]}, {"max_new_tokens": 4, "stop": []}
    elif name == "answers":
        contexts = [" ".join(PROSE[:9]), "😀明\0天", "", *AWKWARD[:3]]
        texts = {"question": ["Who 😀?"] * len(contexts), "context": contexts}
        yield "answers", texts, {}
        yield "impossible answers", texts, {"handle_impossible_answer": 1, "max_answer_length": 3}
        yield "a bad length", texts, {"max_answer_length": 0}
        texts = {"question": ["Who?"] * len(CLUSTERS), "context": CLUSTERS}
        yield "whole characters", texts, {"max_answer_length": 1}
    elif name.endswith("int4"):
        # Quantization magnifies the small differences between runtimes. So there are few tokens,
        # and these texts have no near tie: at each step, the best log-probability leads by 0.3.
        yield "greedy", {"text": [PROSE[10], PROSE[18]]}, {"max_new_tokens": 4}
    else:
        yield from _generating(tokenizer)


def _generating(tokenizer):
    brief, prompts = {"max_new_tokens": 12}, [*PROSE[:3], *AWKWARD]
    for name, parameters in _SEARCHES.items():
        yield name, {"text": prompts}, brief | parameters
    yield "one text", {"text": prompts[:1]}, brief
    yield "no text", {"text": []}, brief
    parameters = stream_cases.at_random("😀明\0", tokenizer)
    parameters |= {"max_new_tokens": 60, "num_return_sequences": 16, "min_new_tokens": 60}
    yield "awkward output", {"text": ["a"]}, parameters
    for parameters in _ERRORS:
        yield f"bad {' and '.join(parameters)}", {"text": ["a"]}, parameters


def outcome(bundle, texts, parameters, task=None):
    method = getattr(bundle, METHODS[task or bundle.metadata["task"]])
    try:
        return {"results": method(**texts, **parameters)}
    except onnxbake.InputError as error:
        return {"error": str(error)}
    except onnxbake.BundleError as error:
        return {"error": f"BundleError: {error}"}


def refusals(folder):
    for name, title, task, parameters in _REFUSALS:
        bundle, texts = onnxbake.Bundle(folder / f"{name}.onnx", threads=1), {"text": ["a"]}
        about = {"name": f"{name}: {title}", "bundle": f"{name}.onnx", "task": task}
        call = {"texts": texts, "parameters": parameters}
        yield about | call | outcome(bundle, texts, parameters, task)


def write(bundles):
    folder, cases = bundles.folder, []
    for name, (*recipe, options) in BUNDLES.items():
        bundle, tokenizer = bundles.bake(name, recipe, options), bundles.tokenizer(recipe)
        about = {"bundle": f"{name}.onnx", "task": bundle.metadata["task"]}
        cases += [
            {"name": f"{name}: {case}", **about, "texts": texts, "parameters": parameters}
            | outcome(bundle, texts, parameters)
            for case, texts, parameters in calls(name, tokenizer)
        ]
    released_cases.copy_files(folder)
    cases += [*encoder_cases.baked_cases(bundles), *refusals(folder)]
    wrong = [c["name"] for c in cases if ("error" in c) != ("bad" in c["name"])]
    assert not wrong, f"only the bad calls may fail, and they must: {wrong}"
    rows = [row for case in cases for row in case.get("results", [])]
    results = [result for row in rows for result in (row if isinstance(row, list) else [row])]
    written = "".join(getattr(result, "output", "") for result in results)
    assert {"😀", "明", "\0"} <= set(written), "no output has the awkward characters"
    assert any(getattr(result, "truncated", False) for result in results), "no input is cut"
    cases += released_cases.recorded("cases.json")
    (folder / "cases.json").write_text(json.dumps(cases, default=dataclasses.asdict))


def main(folder):
    torch.set_num_threads(1)  # On tiny models, more threads only spin.
    gc.set_threshold(1_000_000)  # A bake makes millions of objects, and little garbage.
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        bundles = CaseBundles(folder, Path(scratch))
        stream_cases.write(bundles)
        tool_cases.write(bundles)
        speech_cases.write(bundles)
        write(bundles)  # This comes last, since make takes cases.json to mean that all is done.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
