"""The kinds of tokenizer that transformers runs on SentencePiece itself, and their refusals."""

import random

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import onnxbake
from onnxbake.builders.tokenizers.check import Probe
from tests.builders.tokenizers.test_loading import load
from tests.support.checkpoints.tiny import edit_json
from tests.support.checkpoints.trained import m2m_100, marian, train_sentencepiece, write_json
from tests.support.inputs.texts import PROSE, TEXTS, generated_texts

SMALL = {"corpus": PROSE, "vocab_size": 300}
UNUSED = ModelProto.SentencePiece.UNUSED


def differences(folder, extra=()):
    """Where the graph differs from transformers, on texts and on ids up to the last logit."""
    source, rng = load(folder), random.Random(0)
    graph = source.compile()
    probe, size = Probe(graph, source), len(graph.vocabulary.tokens)
    pools = [range(size), [*range(size - 12, size), *source.encode("a  boat is b", False)]]
    ids = [rng.choices(rng.choice(pools), k=8) for _ in range(300)]
    texts = [*TEXTS, *generated_texts(300, extra=extra)]
    return probe.encoding_differences(texts) + probe.decoding_differences(ids)


@pytest.mark.oldest
def test_m2m_100_decodes_the_logits_that_have_no_token(tmp_path):
    m2m_100(tmp_path, **SMALL)
    size = len(load(tmp_path).reference.encoder) + 108
    write_json(tmp_path / "config.json", {"model_type": "m2m_100", "vocab_size": size})
    assert len(load(tmp_path).compile().vocabulary.tokens) == size
    assert differences(tmp_path, ["__de__", "__zu"]) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"model_type": "unigram"}, {"split_by_whitespace": False}, {"add_dummy_prefix": False}],
    ids=str,
)
def test_m2m_100_with_other_sentencepiece_options(tmp_path, options):
    m2m_100(tmp_path, **SMALL | options)
    assert differences(tmp_path) == []


@pytest.mark.slow
def test_m2m_100_with_the_eight_languages_of_wmt21(tmp_path):
    m2m_100(tmp_path, **SMALL)
    settings = {"language_codes": "wmt21", "src_lang": "ha", "additional_special_tokens": []}
    edit_json(tmp_path / "tokenizer_config.json", **settings)
    assert differences(tmp_path, ["__ha__"]) == []


@pytest.mark.slow
def test_marian_with_bpe(tmp_path):
    marian(tmp_path)
    (tmp_path / "source.spm").write_bytes(train_sentencepiece(model_type="bpe"))
    assert differences(tmp_path, [">>fra<<"]) == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda it: setattr(it.pieces[5], "score", it.pieces[6].score), "have the same score"),
        (lambda it: setattr(it.pieces[5], "piece", "a\u0600"), "lacks a character of its pieces"),
        (lambda it: setattr(it.pieces[5], "type", UNUSED), "an unused piece of BPE"),
        (lambda it: setattr(it.trainer_spec, "model_type", 4), "a model of words or characters"),
        (
            lambda it: setattr(it.normalizer_spec, "remove_extra_whitespaces", False),
            "remove_extra_whitespaces=false",
        ),
    ],
    ids=range(5),
)
def test_a_model_that_no_step_describes_is_refused(tmp_path, damage, message):
    m2m_100(tmp_path, **SMALL)
    path = tmp_path / "sentencepiece.bpe.model"
    proto = ModelProto.FromString(path.read_bytes())
    damage(proto)
    path.write_bytes(proto.SerializeToString())
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(tmp_path, tmp_path / "b.onnx", task="tokenize")
