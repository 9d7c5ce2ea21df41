"""A tokenizer's class, files and settings: each takes effect, or is refused for its true cause."""

import codecs
import json
import shutil

import pytest
import tokenizers
import transformers

import onnxbake
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tokenizers.python_code import (
    refuse_decoding_in_python,
    refuse_encoding_in_python,
)
from onnxbake.builders.tokenizers.source import SourceTokenizer
from tests.support.checkpoints.tiny import edit_json
from tests.support.checkpoints.trained import multilingual, write_json

pytestmark = pytest.mark.oldest

Base = transformers.PreTrainedTokenizerFast
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "##b"]


def word_pieces(words=WORDS):
    model = tokenizers.models.WordPiece({w: n for n, w in enumerate(words)}, unk_token="[UNK]")
    backend = tokenizers.Tokenizer(model)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return backend


def load(folder):
    return SourceTokenizer.load(Checkpoint.find(str(folder)))


def tokenize_bundle(folder, **options):
    path = onnxbake.bake(folder, folder / "b.onnx", task="tokenize", **options)
    return onnxbake.Bundle(path, threads=1)


@pytest.mark.parametrize("method", ["__call__", "_encode_plus", "apply_chat_template"])
def test_a_new_class_that_encodes_in_python_is_refused(method):
    parent = type("LaterTokenizer", (Base,), {method: lambda *_, **__: None})
    child = type("ChildTokenizer", (parent,), {})(tokenizer_object=word_pieces())
    with pytest.raises(onnxbake.BakeError, match=rf"ChildTokenizer enc.*\(LaterTokenizer.{method}"):
        refuse_encoding_in_python(child)


def test_decoding_in_python_matters_only_where_there_is_decoding():
    methods = dict.fromkeys(["_decode", "save_vocabulary", "helper"], lambda *_: None)
    tokenizer = type("LaterTokenizer", (Base,), methods)(tokenizer_object=word_pieces())
    refuse_encoding_in_python(tokenizer)
    with pytest.raises(onnxbake.BakeError, match=r"decodes with .*\(LaterTokenizer._decode\)"):
        refuse_decoding_in_python(tokenizer)


def test_python_code_inside_the_backend_is_refused():
    tokenizer = Base(tokenizer_object=word_pieces())
    backend = tokenizer.backend_tokenizer
    backend.decode = lambda *_, **__: ""
    backend.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(object())
    with pytest.raises(onnxbake.BakeError, match=r"\(a custom pre_tokenizer\)"):
        refuse_encoding_in_python(tokenizer)
    with pytest.raises(onnxbake.BakeError, match=r"\(a replaced decode\)"):
        refuse_decoding_in_python(tokenizer)


def test_a_class_that_is_all_python_is_named(tmp_path):
    multilingual(tmp_path, "Speech2TextTokenizer")
    write_json(tmp_path / "vocab.json", {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3})
    with pytest.raises(onnxbake.BakeError, match="Speech2TextTokenizer is written in Python"):
        load(tmp_path)


def test_a_class_with_more_than_a_template_for_its_languages_is_named(tmp_path):
    multilingual(tmp_path, "SeamlessM4TTokenizer", "bpe", additional_special_tokens=["__eng__"])
    with pytest.raises(onnxbake.BakeError, match=r"SeamlessM4TTokenizer\w*.__call__"):
        load(tmp_path)


def test_code_llama_bakes_and_its_fill_token_is_refused(shelf, tmp_path):
    shutil.copy(shelf.checkpoint("llama2") / "tokenizer.model", tmp_path)
    write_json(tmp_path / "tokenizer_config.json", {"tokenizer_class": "CodeLlamaTokenizer"})
    bundle, texts = tokenize_bundle(tmp_path), ["def f(): <FILL_ME", "FILL_ME>", ""]
    assert (
        bundle.tokenize(texts)
        == transformers.AutoTokenizer.from_pretrained(tmp_path)(texts).input_ids
    )
    for text in ("<FILL_ME>", ["a", "é<FILL_ME>b"]):
        with pytest.raises(onnxbake.InputError, match="text must not hold <FILL_ME>"):
            bundle.tokenize(text)


def test_truncation_and_padding_in_tokenizer_json_act_as_in_transformers(tmp_path):
    """They set the sides, and a plain call neither cuts nor pads."""
    backend = word_pieces()
    backend.enable_truncation(2, direction="left")
    backend.enable_padding(length=9)
    backend.save(str(tmp_path / "tokenizer.json"))
    assert tokenize_bundle(tmp_path).tokenize("a b ab") == [5, 6, 5, 7]
    assert load(tmp_path).truncates_left


def test_fast_tokenizer_files_picks_the_file(tmp_path):
    word_pieces(WORDS[::-1]).save(str(tmp_path / "tokenizer.4.0.0.json"))
    settings = {"fast_tokenizer_files": ["tokenizer.4.0.0.json"]}
    write_json(tmp_path / "tokenizer_config.json", settings | {"tokenizer_class": Base.__name__})
    assert load(tmp_path).encode("a b") == [2, 1]


@pytest.mark.parametrize("name", ["google/umt5-small", "owner/model"])
def test_a_hub_model_gets_the_class_that_its_id_gives(folder, monkeypatch, name):
    """transformers 5 takes the first one's tokenizer.json as it is, for its name alone."""
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    monkeypatch.chdir(folder.parent)
    shutil.copytree(folder, name)  # transformers takes a relative path for the model's name.
    monkeypatch.setattr(Checkpoint, "files", lambda _: [])
    found = SourceTokenizer.load(Checkpoint(name, folder, "0a1b")).reference
    assert type(found) is type(transformers.AutoTokenizer.from_pretrained(name))


def test_templates_in_a_subfolder_are_fetched_from_the_hub(folder, monkeypatch):
    hub = {"additional_chat_templates/default.jinja": "Hello", "onnx/model.onnx": ""}

    def fetch(checkpoint, files):
        for file in files:
            (folder / file).parent.mkdir()
            (folder / file).write_text(hub[file])

    monkeypatch.setattr(Checkpoint, "files", lambda _: list(hub))
    monkeypatch.setattr(Checkpoint, "fetch", fetch)
    source = SourceTokenizer.load(Checkpoint("owner/model", folder, "0a1b"))
    assert source.reference.get_chat_template() == "Hello" and not (folder / "onnx").exists()


def config(**settings):
    return json.dumps({"tokenizer_class": "BertTokenizer"} | settings).encode()


VOCABULARY = "\n".join(WORDS).encode()
OWN_CODE = {"AutoTokenizer": ["tokenization_own.OwnTokenizer", None]}
FAULTS = [
    ({"tokenizer_config.json": config(auto_map=OWN_CODE)}, "auto_map in tokenizer_config.json"),
    (
        {"tokenizer_config.json": config(auto_map=["own.Own", None])},
        r"own tokenizer code.*own\.Own",
    ),
    ({"config.json": config(auto_map=OWN_CODE)}, "auto_map in config.json"),
    ({"tokenizer_config.json": config(tokenizer_class="Later")}, "has no tokenizer_class Later"),
    ({"tokenizer_config.json": codecs.BOM_UTF8 + config()}, "config.json starts with a byte order"),
    ({"vocab.txt": codecs.BOM_UTF8 + VOCABULARY}, "vocab.txt starts with a byte order mark"),
    ({"vocab.txt": VOCABULARY + b"\ncaf\xe9"}, "vocab.txt is not UTF-8"),
    ({"vocab.txt": b"[UNK]"}, "finds no vocabulary in vocab.txt"),
    ({"special_tokens_map.json": b"{"}, "special_tokens_map.json is not valid JSON"),
    (
        {"tokenizer.json": b'{"added_tokens": []}'},
        r"cannot load the tokenizer in .*tokenizer\.json",
    ),
    (
        {
            "tokenizer_config.json": config(tokenizer_class="GPT2Tokenizer"),
            "vocab.json": b'{"a":0}',
        },
        "has no tokenizer.json or merges.txt, which GPT2Tokenizer",
    ),
    (
        {"tokenizer_config.json": config(tokenizer_class="T5Tokenizer")},
        "has no tokenizer.json or spiece.model, which T5Tokenizer",
    ),
    (
        {"tokenizer_config.json": config(tokenizer_class="T5Tokenizer"), "spiece.model": b"\n\xff"},
        "spiece.model is not a whole SentencePiece model",
    ),
    (
        {"tokenizer_config.json": config(tokenizer_class="MarianTokenizer"), "vocab.json": b"{}"},
        "has no source.spm and target.spm, which MarianTokenizer reads",
    ),
    ({"tokenizer_config.json": config(padding_side="up")}, "ValueError: Padding side should be"),
]


@pytest.mark.parametrize(("files", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_refusal_names_the_true_cause(tmp_path, files, message):
    for name, data in (
        {"tokenizer_config.json": config(), "vocab.txt": VOCABULARY} | files
    ).items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(onnxbake.BakeError, match=message) as refusal:
        load(tmp_path)
    assert ("byte order" in str(refusal.value)) == ("byte order" in message)


def test_code_that_is_only_for_the_model_does_not_stop_the_tokenizer_loading(folder):
    expected = load(folder).encode("a boat")
    edit_json(folder / "config.json", auto_map={"AutoModel": "own.Model"})
    assert load(folder).encode("a boat") == expected


@pytest.mark.parametrize("entry", ["owner/model", "owner/model-3.5", ["owner/model", None]])
def test_a_hub_id_in_auto_map_is_not_taken_for_code(folder, entry):
    expected = load(folder).encode("a boat")
    edit_json(folder / "config.json", auto_map={"AutoTokenizer": entry})
    assert load(folder).encode("a boat") == expected
