"""On tied embeddings, the model that a family reads is the trained one, and not peft's merge."""

import itertools

import numpy as np
import pytest
import torch

from onnxbake.builders.checkpoint.sources import Source, find_checkpoint
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import family_for
from onnxbake.builders.tasks.peft_oracle import tuned_by_peft
from onnxbake.errors import BakeError
from tests.support.checkpoints.adapters import CAUSAL, SEQ2SEQ, load_base, save_adapter

EMBEDDING, HEAD, BOTH = ["embed_tokens"], ["lm_head"], ["embed_tokens", "lm_head"]
TOKENS = "trainable_token_indices"
CASES = {
    "lora on the embeddings": {"target_modules": EMBEDDING},
    "lora on the head": {"target_modules": HEAD},
    "lora on both": {"target_modules": BOTH},
    "saved embeddings": {"modules_to_save": EMBEDDING},
    "saved head": {"modules_to_save": HEAD},
    "saved both": {"modules_to_save": BOTH},
    "tokens": {TOKENS: [9, 3]},
    "tokens of the head": {TOKENS: {"lm_head": [4]}},
    "the same tokens": {TOKENS: {"embed_tokens": [9, 3], "lm_head": [9, 3]}},
}
LOOSE_CASES = {
    "dora": {"target_modules": BOTH, "use_dora": True},
    "pissa": {"target_modules": BOTH, "init_lora_weights": "pissa"},
    "olora": {"target_modules": HEAD, "init_lora_weights": "olora"},
    "other tokens": {TOKENS: {"embed_tokens": [9, 3], "lm_head": [4]}},
    "lora and a saved head": {"target_modules": EMBEDDING, "modules_to_save": HEAD},
    "saved embeddings and lora": {"target_modules": HEAD, "modules_to_save": EMBEDDING},
}
"""Those that are tried without `ensure_weight_tying` only."""


def described(adapter):
    checkpoint = find_checkpoint(Source(adapter))
    config, weights = checkpoint.json("config.json"), Weights(checkpoint)
    transformer = family_for(config)(config, weights)
    weights.check()
    return transformer


@torch.no_grad()
def tables_of(model):
    """What each layer with a row for each token computes: the inputs' and then the head's."""
    is_pair = model.config.is_encoder_decoder
    stacks = [model.get_encoder(), model.get_decoder()] if is_pair else [model.model]
    ids = torch.arange(model.config.vocab_size)[None]
    head = model.lm_head(torch.eye(model.config.hidden_size)).T
    return [*(stack.embed_tokens(ids)[0] for stack in stacks), head]


def assert_as_trained(shelf, folder, variant, lora, added=0, saving=None):
    base = load_base(shelf.checkpoint(variant), CAUSAL if variant == "qwen2" else SEQ2SEQ, added)
    lora = {"target_modules": ["q", "q_proj"]} | lora
    expected = tables_of(save_adapter(base, folder, saving, **lora).get_base_model())
    ours = described(folder)
    found = [
        *(stack.embedding for stack in (ours.encoder, ours.decoder) if stack),
        ours.head.weight,
    ]
    for weight, values in zip(found, expected, strict=True):
        np.testing.assert_allclose(weight.read(), values, 1e-4, 1e-4, err_msg=weight.name)
    of_verify = tables_of(tuned_by_peft(find_checkpoint(Source(folder)), None))
    torch.testing.assert_close(of_verify, expected, rtol=1e-4, atol=1e-4)
    return found


QUICK, SLOW = ["qwen2", "t5"], ["bart", "marian", "v1.1"]
GRID = [
    pytest.param(variant, case, keeps_tied, marks=[pytest.mark.slow] * (variant not in QUICK))
    for variant, case, keeps_tied in itertools.product([*QUICK, *SLOW], CASES, [False, True])
    # peft cannot run a model with an encoder whose saved modules it has tied.
    if variant == "qwen2" or not (keeps_tied and case.startswith("saved"))
]


@pytest.mark.parametrize(("variant", "case", "keeps_tied"), GRID)
def test_each_layer_is_as_trained(shelf, tmp_path, variant, case, keeps_tied):
    assert_as_trained(shelf, tmp_path, variant, CASES[case] | {"ensure_weight_tying": keeps_tied})


@pytest.mark.parametrize("saves_matrices", [False, True])
@pytest.mark.parametrize("case", LOOSE_CASES)
def test_mixed_changes_are_as_trained(shelf, tmp_path, case, saves_matrices):
    saving = {"save_embedding_layers": saves_matrices}
    assert_as_trained(shelf, tmp_path, "qwen2", LOOSE_CASES[case], saving=saving)


@pytest.mark.parametrize("variant", ["qwen2", "bart"])
def test_a_resized_matrix_is_as_trained(shelf, tmp_path, variant):
    assert_as_trained(shelf, tmp_path, variant, {"target_modules": HEAD}, added=3)


def test_a_lora_on_the_shared_table_changes_no_layer(shelf, tmp_path):
    assert_as_trained(shelf, tmp_path, "t5", {"target_modules": ["shared"]})


@pytest.mark.parametrize("case", ["lora on the embeddings", "saved both", "tokens"])
def test_what_was_kept_tied_is_stored_once(shelf, tmp_path, case):
    lora = CASES[case] | {"ensure_weight_tying": True}
    embedding, head = assert_as_trained(shelf, tmp_path, "qwen2", lora)
    assert embedding is head


def test_an_embedder_is_not_changed_by_a_lora_on_its_head(shelf, tmp_path):
    base = load_base(shelf.checkpoint("qwen2"), CAUSAL)
    expected = base.model.embed_tokens.weight.clone()
    save_adapter(base, tmp_path, target_modules=HEAD)
    oracle = tuned_by_peft(find_checkpoint(Source(tmp_path)), "AutoModel")
    assert oracle.embed_tokens.weight.equal(expected)


def test_optimum_is_not_given_an_encoder_and_a_decoder_that_it_would_tie_again(shelf, tmp_path):
    save_adapter(load_base(shelf.checkpoint("t5"), SEQ2SEQ), tmp_path, target_modules=EMBEDDING)
    with pytest.raises(BakeError, match="Optimum can export them only as one"):
        find_checkpoint(Source(tmp_path)).for_transformers()
