"""The cases of embed, rerank, classify and entities that every wrapper must pass.

They go into cases.json, which `consumer_cases.py` describes. A row of their `results` is a vector,
a score, the fields of `Classification`, or a list with those of `Entity`. Offsets count code
points. Beside `results`, `truncated` has the indices of the texts that were cut. `tolerance` is how
far a float may be from Python's.
"""

import numpy as np

import onnxbake
from onnxbake.encoder_methods import encode
from tests.support.checkpoints.tiny_encoders import bake_options, make_encoder
from tests.support.inputs.spans import CLUSTERS, GLUED
from tests.support.inputs.texts import PROSE

_ZERO_SHOT = "zero-shot-classification"
BUNDLES = {
    "embed": ("embed", {"portable": True, "defaults": {"prompt": "query"}}),
    "rerank-int8": ("rerank", {"precision": "int8"}),
    "classify": ("text-classification", {}),
    "classify-zero-shot": (_ZERO_SHOT, {"io": "bytes"}),
    "entities": ("token-classification", {}),
    "entities-max": ("token-classification", {"aggregation": "max"}),
    "entities-average": ("token-classification", {"aggregation": "average", "portable": True}),
    "entities-simple": ("token-classification", {"aggregation": "simple"}),
}
"""Each is a tiny BERT."""

_LONG = " ".join(PROSE[:6])
_TEXTS = ["the café", "😀 a 𠮷😀 the 明天 b 😀 c", _LONG, "nul\0in it", "\ufeffé\u0301 \ufffd", ""]
_OTHERS = ["Who?", "", "明天 😀", "the the", _LONG, "a"]


def calls(name):
    """Yields the name, the texts by input, and the parameters of each case of one bundle."""

    def texts(rows):
        return {"text": rows} | ({"query": ["Who 😀?"] * len(rows)} if "rerank" in name else {})

    if name == "classify-zero-shot":
        yield from _zero_shot_calls()
        return
    yield "texts", texts(_TEXTS), {}
    yield "no text", texts([]), {}
    if name.startswith("entities"):
        yield "words and characters", texts([*GLUED, " ".join(CLUSTERS)]), {}
        yield "no entity", texts(["", " "]), {}
    if name.startswith("entities-"):
        return
    yield "cut input", texts(_TEXTS), {"max_input_length": 20}
    yield "a bad length", texts(["a"]), {"max_input_length": 2}
    if name == "embed":
        yield "a named prompt", texts(_TEXTS), {"prompt": "passage"}
        yield "a cleared prompt", texts(_TEXTS), {"prompt": ""}
        yield "a bad prompt", texts(["a"]), {"prompt": "question"}
    elif name == "entities":
        yield "emoji in every window", texts(["😀 the 𠮷 明天 " * 30]), {}
    else:
        other = "text_pair" if name == "classify" else "query"
        yield "pairs", {"text": _TEXTS, other: _OTHERS}, {}
        yield "bad pairs", {"text": _TEXTS, other: _OTHERS[:2]}, {}


def _zero_shot_calls():
    texts, given = {"text": _TEXTS}, {"labels": ["the café", "明天 😀", "<b>a</b>"]}
    several = {"multi_label": True, "hypothesis_template": "{} 😀"}
    yield "texts", texts, given
    yield "no text", {"text": []}, given
    yield "two batches", {"text": _TEXTS * 3}, {"labels": ["b", "__proto__", "nul\0"]}
    yield "several may be true", texts, given | several
    yield "cut input", texts, given | several | {"max_input_length": 20}
    yield "a bad template", texts, given | {"hypothesis_template": ""}
    yield "bad labels, missing", texts, {}
    yield "bad labels, none", texts, {"labels": []}
    yield "bad labels, repeated", texts, {"labels": ["a", "a"]}


def outcome(bundle, texts, parameters):
    try:
        rows = encode(bundle, bundle.metadata["task"], texts, **parameters)
    except onnxbake.InputError as error:
        return {"error": str(error)}
    return {
        "results": [it.tolist() if isinstance(it, np.ndarray) else it for it, _ in rows],
        "truncated": [index for index, row in enumerate(rows) if row.truncated],
    }


def baked_cases(bundles):
    """Bakes with a `CaseBundles`, and returns the cases."""
    cases = []
    for name, (task, options) in BUNDLES.items():
        bundle = bundles.bake(name, (make_encoder, "bert", task), bake_options(task) | options)
        # Quantization magnifies the small differences between runtimes.
        tolerance = 1e-3 if "int8" in name else 1e-4
        about = {"bundle": f"{name}.onnx", "task": task, "tolerance": tolerance}
        cases += [
            {"name": f"{name}: {title}", **about, "texts": texts, "parameters": parameters}
            | outcome(bundle, texts, parameters)
            for title, texts, parameters in calls(name)
        ]
    return cases
