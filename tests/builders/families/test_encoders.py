"""What is special to DeBERTa, GTE, Nomic BERT and EmbeddingGemma, beside the tests of each task."""

import shutil
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import onnxbake
from onnxbake.builders.families.deberta import Deberta
from tests.support.checkpoints import tiny_encoders
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.checkpoints.tiny_encoders import LONG, make_encoder, mixed_texts, write_modules
from tests.support.inputs.texts import PROSE, TEXTS
from tests.support.sentence_models import assert_close, sentence_transformer

pytestmark = pytest.mark.filterwarnings("ignore::onnxbake.TruncationWarning")

LONG_TEXTS = [" ".join(PROSE[:9]), " ".join(PROSE), " ".join(PROSE * 3)]


def assert_as_the_library(folder, texts, **options):
    bundle = onnxbake.Bundle(bake_untried(folder, folder.parent / "b.onnx", **options), threads=1)
    assert_close(bundle.embed(texts), sentence_transformer(folder).encode(texts, batch_size=1))
    return bundle


def copied(shelf, tmp_path, family):
    return shutil.copytree(shelf.encoder(family, "embed"), tmp_path / "model")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["deberta-v2", "gte", "nomic_bert", "gemma3_text"])
def test_every_kind_of_text(shelf, family):
    texts = [*TEXTS, *LONG_TEXTS]
    expected = sentence_transformer(shelf.encoder(family, "embed")).encode(texts, batch_size=1)
    assert_close(shelf.encoder_bundle(family, "embed").embed(texts), expected)
    cosines = (shelf.encoder_bundle(family, "embed", precision="int8").embed(texts) * expected).sum(
        1
    )
    print(f"{family}: on {len(texts)} texts, the least cosine at int8 is {cosines.min():.4f}")
    assert cosines.min() > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("deberta-v2", {"share_att_key": False, "norm_rel_ebd": "none", "position_buckets": -1}),
        ("deberta-v2", {"pos_att_type": ["c2p"], "max_relative_positions": -1}),
        ("deberta-v2", {"pos_att_type": ["p2c", "p2p"], "conv_kernel_size": 0}),
        ("deberta-v2", {"position_biased_input": True, "type_vocab_size": 2}),
        ("deberta-v2", {"relative_attention": False, "conv_kernel_size": 5}),
        ("gte", {"type_vocab_size": 0, "head_dim": 12}),
        ("nomic_bert", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}),
        ("gemma3_text", {"use_bidirectional_attention": False}),
        ("gemma3_text", {"sliding_window": 701}),
    ],
    ids=str,
)
def test_other_settings(tmp_path, family, changes):
    sizes, *rest = tiny_encoders.CLASSIFIERS[family]
    with mock.patch.dict(tiny_encoders.CLASSIFIERS, {family: (sizes | changes, *rest)}):
        make_encoder(tmp_path / "model", family, "embed")
    edit_json(tmp_path / "model" / "config.json", **changes)  # Saving makes a window even.
    assert_as_the_library(tmp_path / "model", [*mixed_texts(), *LONG_TEXTS])


@pytest.mark.parametrize(("buckets", "reach"), [(256, 512), (256, 1024), (128, 512), (32, 200)])
def test_a_distance_has_the_bucket_that_transformers_gives_it(buckets, reach):
    from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

    config = {"vocab_size": 9, "position_buckets": buckets, "max_position_embeddings": reach}
    offsets = np.arange(-3 * reach, 3 * reach)
    expected = make_log_bucket_position(torch.tensor(-offsets), buckets, reach) + buckets
    found = Deberta(config, None).rows[offsets.clip(-reach, reach) + reach]
    assert found.tolist() == expected.clamp(0, 2 * buckets - 1).tolist()


@pytest.mark.parametrize(
    "family", ["nomic_bert", pytest.param("deberta-v2", marks=pytest.mark.slow)]
)
def test_a_checkpoint_may_ask_for_more_tokens_than_its_config_has_positions(
    shelf, tmp_path, family
):
    """nomic-embed-text-v1.5 does, and it names code of its own."""
    folder = copied(shelf, tmp_path, family)
    write_modules(folder, {"pooling_mode_mean_tokens": True}, max_seq_length=LONG + 300)
    edit_json(folder / "config.json", auto_map={"AutoModel": "nomic-ai/code--modeling.Model"})
    with pytest.warns(UserWarning, match="own code, which is never run"):
        bundle = assert_as_the_library(folder, [*PROSE[:3], *LONG_TEXTS])
    assert bundle.metadata["defaults"]["max_input_length"] == LONG + 300


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gte", "nomic_bert"])
def test_weights_may_have_the_names_that_transformers_has_for_them(shelf, tmp_path, family):
    folder = copied(shelf, tmp_path, family)
    file = folder / "model.safetensors"
    assert not any("q_proj" in name for name in safetensors.torch.load(file.read_bytes()))
    own = transformers.AutoModel.from_pretrained(folder).state_dict()
    file.write_bytes(safetensors.torch.save({k: v.clone() for k, v in own.items()}))
    assert_as_the_library(folder, PROSE[:5])


@pytest.mark.parametrize("key", ["n_head", "layer_norm_epsilon", "rotary_emb_scale_base"])
def test_a_key_that_only_nomics_own_code_reads_is_refused(shelf, tmp_path, key):
    edit_json((folder := copied(shelf, tmp_path, "nomic_bert")) / "config.json", **{key: 512})
    with pytest.raises(onnxbake.BakeError, match=f"{key}=512"):
        onnxbake.bake(folder, tmp_path / "b.onnx")


@pytest.mark.oldest
def test_a_model_that_only_its_own_code_describes_is_refused_by_name(shelf, tmp_path):
    """The first GTE checkpoints have this type."""
    folder = copied(shelf, tmp_path, "bert")
    edit_json(folder / "config.json", model_type="new", auto_map={"AutoModel": "modeling.NewModel"})
    with pytest.raises(onnxbake.BakeError, match=r"never run.* no class for the model_type new"):
        onnxbake.bake(folder, tmp_path / "b.onnx")
