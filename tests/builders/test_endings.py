"""An answer ends at the end of its turn and at a fine-tune's EOS, whichever file names that."""

import itertools
import json
import shutil

import pytest
import tokenizers
import torch
import transformers

import onnxbake
from onnxbake.builders.tasks.generate.endings import plain_end_of_turn, unlisted_endings
from onnxbake.builders.tokenizers.chat.source import SourceChat
from tests.builders.test_verify import differences
from tests.support.checkpoints.adapters import CAUSAL, load_base, save_adapter
from tests.support.checkpoints.tiny import bake_untried, edit_json
from tests.support.settings import defaults_of

EOS, OPEN, CLOSE, DONE = range(256, 260)
SIZE = 266
TURNS = "{% for m in messages %}<open>{{ m.role }}\n{{ m.content }}<close>\n{% endfor %}"
PROMPT = "{% if add_generation_prompt %}<open>assistant:{% endif %}"


def make_tokenizer(template):
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({c: n for n, c in enumerate(letters)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(["<eos>", "<open>", "<close>", "<done>", "\n", "Human:"])
    core.add_tokens(["\t\t", "Thanks", "<plain>", "</reply>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<eos>", chat_template=template
    )


def each_message(text):
    return "{% for m in messages %}" + text + "{% endfor %}" + PROMPT


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (TURNS + PROMPT, ["<close>"]),
        (TURNS + "<open>assistant:", ["<close>"]),
        (TURNS + "{{ '<open>' if add_generation_prompt else eos_token }}", ["<close>"]),
        (each_message("{{ m.content }} \n\t\t<close>"), ["<close>"]),
        (each_message("{{ m.content }}</reply><close>"), ["<close>"]),
        (each_message("{{ m.content }}<plain>"), ["<plain>"]),
        (each_message("{{ m.content }}{{ '<done>' if loop.last else '<close>' }}"), ["<done>"]),
        (
            each_message("{{ '<done>' if m.role == 'user' else '<open>' }}{{ m.content }}"),
            ["<done>"],
        ),
        (each_message("<open>{{ m.content }}{{ eos_token }}"), []),
        (each_message("{{ m.content }}<close>text<close>{{ eos_token }}"), []),
        (each_message("Human: {{ m.content }}\n\t\tThanks"), []),
        (each_message("{{ raise_exception('No') if m.role != 'user' }}{{ m.content }}<close>"), []),
        ("<open>{{ messages[-1].content }}<close>", []),
    ],
    ids=range(13),
)
def test_the_end_of_a_turn_is_a_marker_and_never_a_newline_or_a_word(template, expected):
    tokenizer = make_tokenizer(template)
    found = unlisted_endings([EOS], tokenizer, {}, SourceChat(tokenizer, None))
    assert tokenizer.convert_ids_to_tokens(found) == expected


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (each_message("{{ m.role }}: {{ m.content }}\n\n"), "\n\nuser:"),
        (each_message("{{ m.content }}\n\n"), None),
        (each_message("{{ m.role }}: {{ m.content }}{{ eos_token }}"), None),
        (TURNS + PROMPT, None),
        ("Q: {{ messages[-1].content }} A:", None),
    ],
    ids=range(5),
)
def test_text_ends_a_turn_only_if_it_has_a_word_and_no_marker_does(template, expected):
    template = template.replace(PROMPT, "")
    assert plain_end_of_turn(SourceChat(make_tokenizer(template), None)) == expected


@pytest.fixture(scope="module")
def chatty(tmp_path_factory):
    """A model that writes "OK", ends its turn, and then goes on up to its EOS."""
    folder, tokenizer = tmp_path_factory.mktemp("chatty"), make_tokenizer(TURNS + PROMPT)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(
        vocab_size=SIZE, **sizes, num_attention_heads=2, eos_token_id=EOS
    )
    model = transformers.LlamaForCausalLM(config)
    chain = [*tokenizer.encode(":OK"), CLOSE, *tokenizer.encode("more"), EOS]
    with torch.no_grad():
        for weight in model.parameters():
            weight *= weight.ndim == 1
        for axis, (token, following) in enumerate(itertools.pairwise(chain)):
            model.model.embed_tokens.weight[token, axis] = model.lm_head.weight[following, axis] = 1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_a_chat_stops_at_the_end_of_its_turn_and_verify_knows_that(chatty, tmp_path):
    path = bake_untried(chatty, tmp_path / "b.onnx", expose="eos_token_id", io="bytes")
    bundle = onnxbake.Bundle(path, threads=1)
    assert bundle.generate("Hello") == "OK"
    assert bundle.generate("Hello", eos_token_id=EOS) == "OKmore"
    assert differences(bundle, chatty) == []


def test_a_chat_stops_at_a_turn_that_only_text_opens(chatty, tmp_path):
    folder = shutil.copytree(chatty, tmp_path / "plain")
    template = "{% for m in messages %}{{ 'mo' * (m.role == 'user') }} {{ m.content }}{% endfor %}:"
    (folder / "chat_template.jinja").write_text(template)
    path = bake_untried(folder, tmp_path / "b.onnx", expose="max_new_tokens", io="bytes")
    bundle = onnxbake.Bundle(path, threads=1)
    assert bundle.generate("Hello") == "OK"
    assert differences(bundle, folder) == []
    with pytest.raises(onnxbake.BakeError, match="text 'mo', at which beams cannot stop"):
        defaults_of(folder, defaults={"num_beams": 2})
    assert defaults_of(folder, defaults={"num_beams": 2, "stop": None})["stop"] == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"chat": False}, [EOS]),
        ({"defaults": {"eos_token_id": DONE}}, [DONE]),
        ({"defaults": {"eos_token_id": None}}, [-1]),
    ],
    ids=str,
)
def test_what_the_user_chose_wins(chatty, options, expected):
    assert defaults_of(chatty, **options)["eos_token_id"] == expected


@pytest.mark.parametrize("is_adapter", [False, True])
@pytest.mark.parametrize("file", ["tokenizer_config.json", "config.json", "generation_config.json"])
def test_a_fine_tunes_eos_counts_in_any_file(chatty, tmp_path, file, is_adapter):
    shutil.copytree(chatty, tmp_path, dirs_exist_ok=True)
    if is_adapter:
        save_adapter(load_base(chatty, CAUSAL), tmp_path)
        for name in {"model.safetensors", "config.json", "generation_config.json"} - {file}:
            (tmp_path / name).unlink()
    changes = {"eos_token": "<done>"} if "tokenizer" in file else {"eos_token_id": DONE}
    edit_json(tmp_path / file, **changes)
    assert sorted(defaults_of(tmp_path, chat=False)["eos_token_id"]) == [EOS, DONE]


def test_an_eos_that_is_ordinary_text_or_that_the_model_lacks_is_not_added(chatty, tmp_path):
    shutil.copytree(chatty, tmp_path, dirs_exist_ok=True)
    edit_json(tmp_path / "config.json", eos_token_id=2)
    edit_json(tmp_path / "tokenizer_config.json", eos_token="<new>")
    assert defaults_of(tmp_path, chat=False)["eos_token_id"] == [EOS]


def test_settings_with_no_eos_get_the_tokenizers(chatty, tmp_path):
    shutil.copytree(chatty, tmp_path, dirs_exist_ok=True)
    (tmp_path / "generation_config.json").write_text(json.dumps({}))
    assert defaults_of(tmp_path)["eos_token_id"] == [EOS, CLOSE]
