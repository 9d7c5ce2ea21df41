"""Bundles baked `--with messages`, against `apply_chat_template`."""

import random

import numpy as np
import onnx_ir
import pytest
import transformers

import onnxbake
from onnxbake.builders.verify import verifier_for
from onnxbake.opening.session import open_session
from tests.support.checkpoints.chat_templates import (
    TEMPLATES,
    as_messages,
    random_conversation,
    with_template,
)
from tests.support.checkpoints.tiny import bake_untried
from tests.support.inputs.texts import PROSE
from tests.support.oracle import Oracle
from tests.support.running.raw_session import run_session

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Chat:
    """A tiny bundle with a template of `TEMPLATES`, beside transformers with the same options."""

    def __init__(self, checkpoint, folder, template, side="right", **options):
        folder = with_template(checkpoint, folder / "checkpoint", template, truncation_side=side)
        self.path = bake_untried(folder, folder / "b.onnx", features="messages", **options)
        self.session, self.metadata = open_session(self.path, threads=1)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._options = options

    def run(self, roles, texts, **values):
        return run_session(self.session, {}, text_utf8=texts, role=roles, **values)

    def read(self, roles, texts, **values):
        """The ids that the model reads, and whether they were truncated."""
        outputs = self.run(roles, texts, max_new_tokens=1, **values)
        (ids,), (truncated,) = outputs["input_ids"].tolist(), outputs["truncated"].tolist()
        return ids, truncated

    def expected(self, roles, texts):
        prefix, system = self._options.get("prefix", ""), self._options.get("system")
        texts = [prefix * (role == 1) + text for role, text in zip(roles, texts, strict=True)]
        if system and roles[0] != 0:
            roles, texts = [0, *roles], [system, *texts]
        variables = self._options.get("template_options", {})
        return self.tokenizer.apply_chat_template(
            as_messages(roles, texts), add_generation_prompt=True, return_dict=False, **variables
        )


@pytest.fixture(scope="module")
def reasoner(shelf, tmp_path_factory):
    options = {"system": "Be brief.", "template_options": {"enable_thinking": False}}
    return Chat(shelf.checkpoint("qwen2"), tmp_path_factory.mktemp("chat"), "reasons", **options)


@pytest.fixture(scope="module")
def strict(shelf, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("chat"), {"portable": True, "prefix": " Sé: "}
    return Chat(shelf.checkpoint("llama2"), folder, "system in the last turn", "left", **options)


@pytest.fixture(params=["reasoner", "strict"])
def chat(request):
    return request.getfixturevalue(request.param)


def compare(chat, count):
    """Each conversation gets transformers' ids or a named error. Most have a limit to fit into."""
    rng, compared = random.Random(0), 0
    for roles, texts in (random_conversation(rng) for _ in range(count)):
        try:
            whole = chat.read(roles, texts)
        except onnxbake.InputError as error:
            assert "chat template" in str(error)
            continue
        assert whole == (chat.expected(roles, texts), False)
        system = int(roles[0] == 0)
        firsts = [system, *(row for row in range(system + 1, len(roles)) if roles[row] == 1)]
        choices = [
            chat.expected(roles[:system] + roles[first:], texts[:system] + texts[first:])
            for first in firsts
        ]
        limit = max(len(rng.choice(choices)) - rng.randrange(2), len(choices[-1]))
        fitting = next(ids for ids in choices if len(ids) <= limit)
        assert chat.read(roles, texts, max_input_length=limit) == (fitting, fitting != whole[0])
        compared += 1
    assert compared > count // 4


@pytest.mark.oldest
def test_the_model_reads_the_newest_turns_that_fit(chat):
    compare(chat, 60)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the chat template holds a date")
@pytest.mark.parametrize("variant", ["qwen2", "llama", "llama2"])
@pytest.mark.parametrize("template", TEMPLATES)
def test_every_template_with_every_tokenizer(shelf, tmp_path, template, variant):
    compare(Chat(shelf.checkpoint(variant), tmp_path, template), 300)


@pytest.mark.slow
def test_only_the_last_answer_keeps_its_reasoning(shelf, tmp_path):
    chat = Chat(shelf.checkpoint("qwen2"), tmp_path, "keeps the last reasoning")
    roles = [1, 2, 1, 2, 1, 2, 1]
    texts = ["a", "why</think> b ", "c</think> ", " d ", "e", "how</think> f ", "g"]
    ids, _ = chat.read(roles, texts)
    assert ids == chat.expected(roles, texts)
    assert "why" not in chat.tokenizer.decode(ids) and "how" in chat.tokenizer.decode(ids)


@pytest.mark.oldest
def test_the_last_message_is_cut_if_it_does_not_fit_alone(chat):
    roles, texts = [0, 1, 2, 1], ["Rules", "Old", "Older", PROSE[0]]
    limit = len(chat.expected([0, 1], ["Rules", PROSE[0]])) - 4
    ids, truncated = chat.read(roles, texts, max_input_length=limit)
    assert (len(ids), truncated) == (limit, True)
    before, after = chat.tokenizer.decode(chat.expected([0, 1], ["Rules", "@"])).split("@")
    text = chat.tokenizer.decode(ids)
    assert text.startswith(before.rstrip()) and text.endswith(after)
    assert (PROSE[0][-12:] if chat.tokenizer.truncation_side == "left" else PROSE[0][:12]) in text
    with pytest.raises(onnxbake.InputError, match="room for the template and the system message"):
        chat.read(roles, texts, max_input_length=5)


def test_a_typed_special_token_stays_text_in_every_message(chat):
    eos = chat.tokenizer.eos_token
    ids, _ = chat.read([0, 1, 2, 1], [eos, f"é{eos}", eos * 2, f"{eos}a"])
    assert ids.count(chat.tokenizer.eos_token_id) == 3 + (not chat.metadata["portable"])
    assert chat.tokenizer.decode(ids, skip_special_tokens=True).count(eos) == 5


@pytest.mark.oldest
def test_without_role_the_rows_are_separate_prompts(chat):
    texts = ["Hi", PROSE[0]]
    rows = onnxbake.Bundle(chat.path, threads=1).run(texts, max_new_tokens=3)
    for text, (result,) in zip(texts, rows, strict=True):
        assert result.input_ids == chat.expected([1], [text])
        assert chat.run([1], [text], max_new_tokens=3)["output_ids"].tolist() == [
            [result.output_ids]
        ]
    assert chat.run([], [])["input_ids"].shape[0] == 0


def test_separate_prompts_are_cut_or_left_bare_as_in_any_bundle(chat):
    texts = ["Hi", PROSE[0]]
    short, whole = (chat.expected([1], [text]) for text in texts)
    outputs = chat.run([], texts, max_new_tokens=1, max_input_length=len(whole) - 4)
    kept, cut = map(onnxbake.tensors.from_ids, outputs["input_ids"])
    assert (kept, len(cut), outputs["truncated"].tolist()) == (short, len(whole) - 4, [False, True])
    assert (cut[0], cut[-1]) == (whole[0], whole[-1])
    text = f" a{chat.tokenizer.eos_token}"
    bare = chat.tokenizer(text, add_special_tokens=False).input_ids
    assert chat.read([], [text], apply_template=0) == (bare, False)


def test_the_file_holds_the_tokenizer_once(reasoner, shelf):
    def tokenizer_nodes(path):
        nodes = onnx_ir.load(path).graph.all_nodes()
        return sum("/BPE/" in node.name for node in nodes)

    assert 0 < tokenizer_nodes(reasoner.path) < 1.5 * tokenizer_nodes(shelf.path("qwen2"))


def test_strings_and_many_groups_of_rows(reasoner):
    roles, texts = [1, 2] * 20 + [1], ["é", "x" * 3000 + "</think>\nYes"] * 20 + [""]
    ready = {"text": np.array(texts, object)}
    outputs = run_session(reasoner.session, ready, role=roles, max_new_tokens=1, num_beams=2)
    assert outputs["input_ids"].tolist() == [reasoner.expected(roles, texts)]
    assert outputs["output"].shape == (1, 1)


@pytest.mark.oldest
@pytest.mark.parametrize(
    ("roles", "texts", "values", "message"),
    [
        ([3, 1], "ab", {}, r"role must be 0 \(system\).* bake --with tools"),
        ([-(2**40), 1], "ab", {}, r"role must be 0 \(system\)"),
        ([1], "ab", {}, "one value for each row"),
        ([1], "", {}, "one value for each row"),
        ([1, 2], "ab", {}, "the last role must be 1"),
        ([0], "a", {}, "the last role must be 1"),
        ([1, 1], "ab", {}, "does not take this order of roles"),
        ([1, 1, 2, 1], "abcd", {"max_input_length": 20}, "does not take this order of roles"),
        ([1], "a", {"apply_template": 0}, "role needs the chat template"),
        ([1] * 16385, "a" * 16385, {}, "at most 16384 messages: leave out its oldest"),
        ([], "a" * 1025, {}, "at most 1024 rows: split the batch"),
        ([1, 2, 1], ["a " * 200_000] * 3, {}, "a conversation must be at most 1 MiB"),
        ([1, 2, 1], ["1 " * 6000] * 3, {}, "a conversation must have at most 32768 tokens"),
        ([1, 2, 1], ["1 " * 300] * 3, {}, "must leave room to generate"),
    ],
    ids=range(14),
)
def test_a_bad_conversation_is_named(strict, roles, texts, values, message):
    with pytest.raises(onnxbake.InputError, match=message):
        strict.read(roles, list(texts), **values)


def test_a_conversation_may_have_more_messages_than_a_batch_has_rows(strict):
    roles, texts = [1, 2] * 600 + [1], [str(number) for number in range(1201)]
    ids, truncated = strict.read(roles, texts, max_input_length=60)
    assert truncated
    assert ids in [strict.expected(roles[-kept:], texts[-kept:]) for kept in range(3, 31, 2)]


@pytest.mark.parametrize("rows", [b"a\xffbccc", b"aa\xc3\xa9bb"])
def test_each_message_must_be_valid_utf8(reasoner, rows):
    ready = {"text_utf8": np.frombuffer(rows, np.uint8).reshape(2, 3)}
    with pytest.raises(onnxbake.InputError, match="text must be valid UTF-8"):
        run_session(reasoner.session, ready, role=[0, 1])


def test_a_message_that_the_template_treats_specially_is_named(reasoner):
    with pytest.raises(onnxbake.InputError, match="any user message that starts with '<result>'"):
        reasoner.read([1, 2, 1], ["a", "b</think>c", "<result>"])
    assert reasoner.read([], ["<result>"])[0] == reasoner.expected([1], ["<result>"])
    texts = ["a <result>", "<result>", "c"]
    assert reasoner.read([1, 2, 1], texts)[0] == reasoner.expected([1, 2, 1], texts)


@pytest.mark.slow
def test_each_kind_of_guard(shelf, tmp_path):
    template = (
        "{% for m in messages %}{{ m.content or '-' * (m.role == 'system') }}{{ eos_token }}"
        "{{ '!' if m.role == 'system' and '[x]' in m.content }}"
        "{{ '?' if m.role == 'assistant' and m.content.strip().endswith('é?') }}{% endfor %}"
    )
    with pytest.warns(UserWarning, match="special case for an answer that ends with 'é"):
        chat = Chat(shelf.checkpoint("qwen2"), tmp_path, template)
    for texts, message in [
        (["a [x] b", "", "c", "d"], r"system message that holds '\[x"),
        (["", "b", "c", "d"], "system message that is blank"),
        (["a", "b", "cé? ", "d"], "assistant message that ends with 'é"),
    ]:
        with pytest.raises(onnxbake.InputError, match=message):
            chat.read([0, 1, 2, 1], texts)
    texts = ["a", "[x]é?", "é?[x]", ""]
    assert chat.read([0, 1, 2, 1], texts)[0] == chat.expected([0, 1, 2, 1], texts)


@pytest.mark.slow
def test_reasoning_in_a_message_of_the_user_is_not_misread(shelf, tmp_path):
    template = (
        "{% for m in messages %}{% set t = m.content %}{% if not loop.last and '</think>' in t %}"
        "{% set t = t.split('</think>')[-1] %}{% endif %}{{ m.role }}: {{ t }}.{% endfor %}"
    )
    chat = Chat(shelf.checkpoint("qwen2"), tmp_path, template)
    with pytest.raises(onnxbake.InputError, match="any user message that holds '</think>'"):
        chat.read([1, 2, 1], ["what is </think> for?", "a", "b"])
    texts = ["a", "b</think>c", "d"]
    assert chat.read([1, 2, 1], texts)[0] == chat.expected([1, 2, 1], texts)


@pytest.mark.slow
def test_an_answer_that_is_only_reasoning_counts_as_blank(shelf, tmp_path):
    template = (
        "{% for m in messages %}{% if m.role == 'assistant' %}"
        "{{ m.content.split('</think>')[-1] | trim or 'None.' }}{% else %}{{ m.content }}"
        "{% endif %}{{ eos_token }}{% endfor %}"
    )
    with pytest.warns(UserWarning, match="special case for an answer that is blank"):
        chat = Chat(shelf.checkpoint("qwen2"), tmp_path, template)
    for answer in (" ", "why</think>", "why</think>a</think> \n"):
        with pytest.raises(onnxbake.InputError, match="any assistant message that is blank"):
            chat.read([1, 2, 1], ["a", answer, "c"])
    texts = ["a</think>", "why</think> b", "c"]
    assert chat.read([1, 2, 1], texts)[0] == chat.expected([1, 2, 1], texts)


def test_verify_gives_transformers_the_template_options(reasoner):
    assert reasoner.metadata["options"]["template_options"] == {"enable_thinking": False}
    verifier = verifier_for(onnxbake.Bundle(reasoner.path, threads=1))
    assert not next(verifier.compare(verifier.samples[:1])).differences


@pytest.mark.slow
@pytest.mark.filterwarnings("error:the chat template holds a date")
def test_a_template_option_needs_no_feature(shelf, tmp_path):
    folder = with_template(shelf.checkpoint("qwen2"), tmp_path / "checkpoint", "dated")
    path = onnxbake.bake(folder, tmp_path / "b.onnx", template_options={"day": "1 May"})
    session, metadata = open_session(path, threads=1)
    assert metadata["chat"]["before"].startswith("On 1 May: ")
    assert "role" not in [item.name for item in session.get_inputs()]


@pytest.mark.slow
def test_a_template_that_forgets_old_turns_is_refused(shelf, tmp_path):
    template = "{% for m in messages[-50:] %}{{ m.role }}: {{ m.content }}.{% endfor %}"
    with pytest.raises(onnxbake.BakeError, match="writes a long conversation differently"):
        Chat(shelf.checkpoint("qwen2"), tmp_path, template)


@pytest.mark.parametrize(
    ("variant", "options", "message"),
    [
        ("gpt2", {"features": "messages"}, "--with messages needs a chat template.*jinja"),
        ("qwen2", {"features": "messages", "chat": False}, "--with messages.*drop --no-chat"),
        ("gpt2", {"features": "tools"}, "--with tools needs a chat template"),
        ("gpt2", {"template_options": {"a": 1}}, "--template-option needs a chat template"),
        ("qwen2", {"template_options": {"a": 1}}, "^the chat template never reads a"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(shelf, tmp_path, variant, options, message):
    with pytest.raises(onnxbake.BakeError, match=message):
        onnxbake.bake(shelf.checkpoint(variant), tmp_path / "b.onnx", **options)


@pytest.mark.slow
def test_smollm2_holds_the_conversation_that_transformers_does(tmp_path):
    oracle = Oracle(SMOL)
    session, _ = open_session(onnxbake.bake(SMOL, tmp_path / "b.onnx", features="messages"), 1)
    roles, texts = [0], ["Answer briefly."]
    for question in ("My name is Zoë. 😀", "What is the capital of France?", "What is my name?"):
        roles, texts = [*roles, 1], [*texts, question]
        outputs = run_session(session, {}, text_utf8=texts, role=roles, max_new_tokens=24)
        prompt = oracle.tokenizer.apply_chat_template(
            as_messages(roles, texts),
            add_generation_prompt=True,
            return_dict=True,
            return_tensors="pt",
        )
        (expected,) = oracle.model.generate(**prompt, max_new_tokens=24, do_sample=False).tolist()
        assert [*outputs["input_ids"][0], *outputs["output_ids"][0, 0]] == expected
        roles, texts = [*roles, 2], [*texts, outputs["output"][0, 0]]
