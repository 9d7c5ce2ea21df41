"""The baked chat template against `apply_chat_template`."""

import shutil

import numpy as np
import onnxruntime
import pytest

import onnxbake
from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.options import Options
from onnxbake.builders.tasks.generate.chat import read_chat
from onnxbake.builders.tasks.generate.prompting import prompter_for
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.builders.verify import verifier_for
from tests.support.checkpoints.chat_templates import with_template
from tests.support.checkpoints.tiny import edit_json
from tests.support.inputs.texts import PROSE, TEXTS, generated_texts

SYSTEM = "Answer in Frénch. 😀"
SHORT = [text[:20] for text in (*TEXTS, *generated_texts(150), " \t\x1ca\u3000\x85", "\n\n")]


def read(bundle, texts, **parameters):
    return [row[0].input_ids for row in bundle.run(texts, max_new_tokens=1, **parameters)]


@pytest.mark.parametrize(
    ("variant", "system"), [("qwen2", None), ("llama", None), ("llama2", None), ("llama2", SYSTEM)]
)
def test_the_model_reads_what_apply_chat_template_gives(shelf, variant, system):
    """The first template trims nothing. The last trims the system message and the user's as one."""
    oracle, bundle = (
        shelf.oracle(variant),
        shelf.bundle(variant, **({"system": system} if system else {})),
    )
    texts = [t for t in SHORT if not any(s in t for s in oracle.tokenizer.all_special_tokens)]
    assert read(bundle, texts) == [oracle.chat_ids(text, system) for text in texts]


@pytest.mark.parametrize("variant", ["qwen2", "llama", "llama2"])
@pytest.mark.oldest
def test_a_typed_special_token_stays_plain_text(shelf, variant):
    tokenizer, bundle = shelf.oracle(variant).tokenizer, shelf.bundle(variant)
    specials = {n: token.content for n, token in tokenizer.added_tokens_decoder.items()}
    texts = ["a", *(form.format(s) for s in specials.values() for form in ("{}", "é😀{0}{0}b"))]
    plain, *rows = read(bundle, texts)
    for text, ids in zip(texts[1:], rows, strict=True):
        assert [n for n in ids if n in specials] == [n for n in plain if n in specials]
        assert text in tokenizer.decode(ids, skip_special_tokens=True)


@pytest.mark.parametrize("variant", ["qwen2", "llama"])
def test_a_rendered_conversation_passes_as_it_is(shelf, variant):
    tokenizer = shelf.oracle(variant).tokenizer
    turns = [("user", "Hi"), ("assistant", "Yes?"), ("user", "Bye")]
    chat = [{"role": role, "content": content} for role, content in turns]
    text = tokenizer.apply_chat_template(chat, tokenize=False) + " "
    expected = tokenizer(text, add_special_tokens=False).input_ids
    assert read(shelf.bundle(variant), text, apply_template=0) == [expected]


def test_no_chat_tokenizes_the_text_alone(shelf):
    expected = shelf.oracle("llama").tokenizer(PROSE[:3]).input_ids
    assert read(shelf.bundle("llama", chat=False), PROSE[:3]) == expected


@pytest.mark.parametrize("side", ["right", "left"])
def test_only_the_message_is_cut(shelf, tmp_path, side):
    folder = shutil.copytree(shelf.checkpoint("qwen2"), tmp_path / "checkpoint")
    edit_json(folder / "tokenizer_config.json", truncation_side=side)
    bundle = onnxbake.Bundle(onnxbake.bake(folder, tmp_path / "b.onnx", prefix="Say:\n"))
    oracle = shelf.oracle("qwen2")
    empty, whole = (oracle.chat_ids("Say:\n" + text) for text in ("", PROSE[0]))
    before, after = oracle.tokenizer.decode(empty).split("Say:\n")
    for limit in (len(empty), len(empty) + 3, len(whole) - 1, len(whole)):
        (cut,), (short,) = bundle.run([PROSE[0], ""], max_input_length=limit, max_new_tokens=1)
        text = oracle.tokenizer.decode(cut.input_ids)
        assert text.startswith(f"{before}Say:\n") and text.endswith(after)
        kept = text[len(f"{before}Say:\n") : -len(after)]
        assert PROSE[0].startswith(kept) if side == "right" else PROSE[0].endswith(kept)
        assert (len(cut.input_ids), cut.truncated) == (limit, limit < len(whole))
        assert (short.input_ids, short.truncated) == (empty, False)
    with pytest.raises(onnxbake.InputError, match="max_input_length must leave room"):
        bundle.run(PROSE[0], max_input_length=len(empty) - 1)


@pytest.mark.parametrize("variant", ["qwen2", "llama"])
def test_a_template_hides_no_invalid_utf8(shelf, variant):
    session = onnxruntime.InferenceSession(shelf.path(variant))
    feeds = {i.name: onnxbake.tensors.empty(i.type, len(i.shape)) for i in session.get_inputs()}
    for data in (b"a\xffb", b"a\xc3"):
        with pytest.raises(Exception, match="text must be valid UTF-8"):
            session.run(None, feeds | {"text_utf8": np.frombuffer(data, np.uint8)[None]})


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        ("{{ messages[0].content | upper }}", {}, "not hold the message exactly once.*--no-chat"),
        ("{{ messages[0].content | replace('\\n', ' ') }}", {}, "changes a message.*--no-chat"),
        ("{{ messages[-1].content }}", {"system": "a"}, "leaves out a system message"),
        ("{{ raise_exception('No system') }}", {"system": "a"}, r"\(No system\): drop --system"),
        ("{{ messages[0].content }}", {"system": "a\udcff"}, "--system must be text in valid"),
        (
            "{{ messages[0].content }}{{ '!' if '/loud' in messages[0].content }}",
            {},
            r"branches on what a message says \(`'/loud' in content`\).*--no-chat",
        ),
        ("\ufeff{{ messages[0].content }}", {}, "starts with a byte order mark"),
        ([{"name": "rag", "template": "a"}], {}, r"templates \(rag\) is the default"),
        ("{% if %}", {}, "the chat template fails"),
        ("{{ messages[0].content }}", {"system": "a", "chat": False}, "--system needs a chat"),
        ("{{ messages[0].content }}", {"tokenizer": "extensions"}, "use --tokenizer graph"),
    ],
)
def test_a_template_that_cannot_be_baked_is_refused(shelf, tmp_path, template, options, message):
    folder = shutil.copytree(shelf.checkpoint("gpt2"), tmp_path / "checkpoint")
    edit_json(folder / "tokenizer_config.json", chat_template=template)
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(folder, tmp_path / "b.onnx", **options)


def chat_of(shelf, tmp_path, files, **settings):
    folder = shutil.copytree(shelf.checkpoint("gpt2"), tmp_path / "checkpoint")
    edit_json(folder / "tokenizer_config.json", **settings)
    (folder / "additional_chat_templates").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    options = Options(folder, tmp_path / "b.onnx")
    return read_chat(SourceTokenizer.load(Checkpoint.find(str(folder))), options)


@pytest.mark.oldest
def test_the_default_among_several_templates_is_baked(shelf, tmp_path):
    files = {
        "additional_chat_templates/default.jinja": "Q: {{ messages[0].content }}",
        "additional_chat_templates/rag.jinja": "{{ messages[0].content | upper }}",
    }
    assert chat_of(shelf, tmp_path, files, chat_template="old").render([1], ["a"]) == "Q: a"


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"chat_template.json": "{}"}, {}, "save its text as chat_template.jinja"),
        ({"chat_template.jinja": "a"}, {"sanitize_control_tokens": True}, "sanitize_control"),
    ],
)
def test_chat_settings_with_no_effect_are_refused(shelf, tmp_path, files, settings, message):
    with pytest.raises(onnxbake.BakeError, match=message):
        chat_of(shelf, tmp_path, files, **settings)


def test_a_template_that_rejects_some_messages_is_baked_with_a_warning(shelf, tmp_path):
    template = (
        "{% if messages[0].content.startswith('<result>') %}{{ raise_exception('No query') }}"
        "{% endif %}Q: {{ messages[0].content }}"
    )
    with pytest.warns(UserWarning, match=r"`content.startswith\('<result>'\)`: No query"):
        assert chat_of(shelf, tmp_path, {}, chat_template=template).render([1], ["a"]) == "Q: a"


@pytest.mark.parametrize(
    ("markup", "message"),
    [
        ("{{ '-' if not m.content }}", "changes a message.*--no-chat"),
        ("{{ '!' if loop.length == 9 }}", "gives other tokens.*without --with messages"),
    ],
)
def test_the_graph_is_compared_with_the_template(shelf, tmp_path, markup, message):
    """The compiler sees neither of these, and the template adds no other text."""
    template = "{% for m in messages %}{{ m.content }}" + markup + "{% endfor %}"
    folder = with_template(shelf.checkpoint("qwen2"), tmp_path / "checkpoint", template)
    source = SourceTokenizer.load(Checkpoint.find(str(folder)))
    options = Options("model", "b.onnx", features="messages" if "messages" in message else "")
    with pytest.raises(onnxbake.BakeError, match=message):
        prompter_for(source, source.compile(), "", read_chat(source, options), options, 4096)


def test_verify_compares_a_chat_that_is_cut_or_has_little_room(shelf):
    for defaults in ({"max_length": 50}, {"max_input_length": 50, "max_new_tokens": 3}):
        verifier = verifier_for(shelf.bundle("qwen2", defaults=defaults))
        differences = [each.differences for each in verifier.compare(verifier.samples)]
        assert len(differences) > 2 and not any(differences)


@pytest.mark.slow
def test_a_system_message_of_thousands_of_tokens_passes_the_check(shelf):
    source = SourceTokenizer.load(Checkpoint.find(str(shelf.checkpoint("qwen2"))))
    options = Options("model", "b.onnx", system="1" * 2500)
    prompter = prompter_for(source, source.compile(), "", read_chat(source, options), options, 4096)
    assert len(prompter.opening) > 2500 and prompter.input_limit == 4096
