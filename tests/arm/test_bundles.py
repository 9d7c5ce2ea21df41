"""Today's bundles are right, and a row's result depends neither on its batch nor on a draft.

The models are wider than the other tiny ones, since a matrix of one block hides faults of int4.
"""

import random
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import onnxbake
from tests.support.checkpoints import tiny, tiny_encoders
from tests.support.inputs.texts import PROSE
from tests.support.oracle import outcomes, repeating
from tests.support.running.raw_session import in_one_batch

TEXTS = [PROSE[0][:16], "a", PROSE[1][:7]]
ERROR = {"fp32": 1e-4, "int8": 0.05, "int4": 0.05}
"""How far a result may be from that on x86, where a quantized matmul rounds in another way."""

_SIZES = {
    "qwen2": {"hidden_size": 256, "intermediate_size": 192, "num_hidden_layers": 1},
    "t5": {"d_model": 256, "d_kv": 32, "d_ff": 96, "num_heads": 2, "num_layers": 1},
}
_BERT_SIZES = {"hidden_size": 256, "intermediate_size": 192, "num_hidden_layers": 1}


@pytest.fixture(scope="module", autouse=True)
def wide_models():
    """Adds the wide models to those that the shelf can make. Each may draft for itself."""
    variants = {
        f"wide-{name}": replace(tiny.VARIANTS[name], config=tiny.VARIANTS[name].config | sizes)
        for name, sizes in _SIZES.items()
    }
    with (
        mock.patch.dict(tiny.ODD_ONES, variants),
        mock.patch("onnxbake.builders.tasks.drafting.step_cost", lambda *_: 0.05),
    ):
        yield


def each(names, cases, quick):
    marked = [pytest.param(*it, marks=() if it in quick else pytest.mark.slow) for it in cases]
    return pytest.mark.parametrize(names, marked)


def options_of(form):
    precision, _, kind = form.partition(" ")
    return {"precision": precision} | ({"portable": True} if kind == "portable" else {})


_GENERATORS = [
    ("wide-qwen2", "int4", "loop"),
    ("wide-qwen2", "int8", "loop"),
    ("wide-qwen2", "fp32", "loop"),
    ("wide-t5", "int4", "contrib"),
    ("wide-t5", "int8 portable", "loop"),
]


@in_one_batch
@each(("variant", "form", "search"), _GENERATORS, quick=_GENERATORS[:1])
def test_beams_score_as_on_x86_and_alike_in_any_batch(machine, shelf, variant, form, search):
    """With two tokens allowed, a near tie can change the tokens, but hardly the best score."""
    options = options_of(form) | {"search": search, "speculation": False}
    beams = repeating(shelf.oracle(variant), 2) | {"num_beams": 3, "apply_template": 0}
    beams |= {"min_new_tokens": 3, "max_new_tokens": 3}
    native = shelf.bundle(variant, **options).run(TEXTS, **beams)
    path = shelf.path(variant, **options)
    with machine.standing_in():
        bundle = machine.bundle(path)
        together, alone = bundle.run(TEXTS, **beams), [bundle.run(it, **beams)[0] for it in TEXTS]
    assert outcomes(together) == outcomes(alone)
    expected = pytest.approx([it.score for (it,) in native], rel=ERROR[options["precision"]])
    assert [it.score for (it,) in alone] == expected


@in_one_batch
@each(("variant", "form", "search"), _GENERATORS[:2], quick=_GENERATORS[:1])
def test_drafts_change_no_token(machine, shelf, variant, form, search):
    """A lone text gets the draft model's drafts. With few tokens, any text gets prompt lookup's."""
    options = options_of(form) | {"search": search}
    drafting = shelf.path(variant, **options, draft=str(shelf.checkpoint(variant)))
    plain = shelf.path(variant, **options, speculation=False)
    length = {"min_new_tokens": 10, "max_new_tokens": 10, "apply_template": 0}
    few_tokens = repeating(shelf.oracle(variant), 2) | length
    with machine.standing_in():
        for parameters in (length | {"temperature": 0.8, "seed": 3}, few_tokens):
            expected = machine.bundle(plain).run(TEXTS, **parameters)
            assert machine.bundle(drafting).run(TEXTS, **parameters) == expected
            assert machine.bundle(drafting).run(TEXTS[0], **parameters) == expected[:1]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    sizes, *rest = tiny_encoders.FAMILIES["bert"]
    folder = tmp_path_factory.mktemp("embedder")
    with (
        mock.patch.dict(tiny_encoders.FAMILIES, bert=(sizes | _BERT_SIZES, *rest)),
        mock.patch.object(tiny_encoders, "WIDTH", _BERT_SIZES["hidden_size"]),
    ):
        tiny_encoders.make_encoder(folder, "bert", "embed")
    return folder


_EMBEDDERS = [("int4",), ("int8",), ("fp32",), ("int4 portable",)]


@each(("form",), _EMBEDDERS, quick=_EMBEDDERS[:2])
def test_a_text_embeds_as_on_x86_and_has_the_same_bits_in_any_batch(machine, embedder, form):
    options, path = options_of(form), embedder.with_name(f"embedder {form}.onnx")
    if not path.exists():
        tiny.bake_untried(embedder, path, **options)
    texts = ["", "a", "a b", "a b c", "b c a", "a b c d e f"]
    native = onnxbake.Bundle(path, threads=1).embed(texts)
    with machine.standing_in():
        bundle = onnxbake.Bundle(path, threads=2)
        alone = np.array([bundle.embed(text) for text in texts])
        for size in (2, 3, 6):
            rows = random.Random(size).choices(range(len(texts)), k=size)
            np.testing.assert_array_equal(bundle.embed([texts[row] for row in rows]), alone[rows])
    assert np.linalg.norm(alone - native, axis=1).max() < ERROR[options["precision"]]
