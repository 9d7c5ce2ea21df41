"""Compiling a chat template for conversations, and the template's variables. No graph is built."""

import random
import re
import shlex

import pytest

import onnxbake
from onnxbake.builders.tasks.generate.chat_compiler import compile_conversations, compile_one_turn
from onnxbake.builders.tokenizers.chat.source import SourceChat
from onnxbake.builders.tokenizers.chat.variables import check_variables
from onnxbake.graphs.tasks.generate.chat.template import Reasoning, Trim
from onnxbake.scripts.cli import parse_arguments
from tests.builders.tokenizers.test_templates import tokenizer_with
from tests.support.checkpoints.chat_templates import TEMPLATES, as_messages, random_conversation

EACH = "{% for m in messages %}{{ m.role }}: BODY;{% endfor %}"

GUARDS = {
    "system in the first turn": [(1, "is blank", "")],
    "switch in the system message": [(0, "holds", "/loud"), (0, "is blank", "")],
    "reasons": [(1, "starts with", "<result>")],
}
REASONING = {
    "reasons": Reasoning("</think>", Trim.NEWLINES, Trim.NOTHING, spares_last=False),
    "trims after reasoning": Reasoning("</think>", Trim.SPACES, Trim.SPACES, spares_last=False),
    "keeps the last reasoning": Reasoning("</think>", Trim.SPACES, Trim.SPACES, spares_last=True),
}


def table_of(template, system=None):
    chat = SourceChat(tokenizer_with(template), system, {"eos_token": "</s>"})
    return compile_conversations(chat, compile_one_turn(chat))


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_table_writes_what_the_template_does(name):
    table, rng = table_of(TEMPLATES[name]), random.Random(0)
    assert table.guards == GUARDS.get(name, [])
    assert table.reasoning == REASONING.get(name)
    assert table.takes([1, 2] * 9 + [1])
    assert table.takes([0, 1, 2, 1]) == (name != "no system")
    assert table.takes([2, 1, 1]) == ("Take turns" not in TEMPLATES[name])
    tokenizer = tokenizer_with(TEMPLATES[name])
    for roles, texts in (random_conversation(rng) for _ in range(200)):
        blank = {(r, "is blank", "") for r, t in zip(roles, texts, strict=True) if not t.strip()}
        if table.takes(roles) and blank.isdisjoint(table.guards):
            messages = as_messages(roles, texts)
            expected = tokenizer.apply_chat_template(messages, tokenize=False, eos_token="</s>")
            assert table.render(roles, texts) == expected


def test_a_baked_system_message_may_hold_what_a_given_one_may_not():
    table = table_of(TEMPLATES["switch in the system message"], system="Shout. /loud")
    assert table.render([1], ["a"]) == "Shout.</s>user!:a"
    assert table.render([0, 1], ["Hush.", "a"]) == "Hush.</s>user:a"
    assert not table.takes([1, 0, 1]), "the template leaves a later system message out"


@pytest.mark.parametrize(
    ("body", "guards"),
    [
        ("{{ m.content }}{{ '' if loop.first and '#' in m.content }}", []),
        ("{{ m.content.split('<z>')[0] if m.role == 'assistant' else m.content }}", ["<z>"]),
        ("{{ m.content.split('==')[-1] if m.role == 'assistant' else m.content }}", ["=="]),
        ("{{ m.content }}{{ raise_exception('No') if m.content.endswith('?') }}", ["?"] * 3),
    ],
)
@pytest.mark.filterwarnings("ignore:the chat template has a special case for an answer")
def test_only_a_search_that_matters_is_guarded(body, guards):
    table = table_of(EACH.replace("BODY", body))
    assert ([guard.text for guard in table.guards], table.reasoning) == (guards, None)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{{ loop.index }} {{ m.content }}", "depends on more than the turn before it"),
        ("{{ m.content if loop.last }}", "does not write each message once"),
        ("{{ m.content if loop.last else m.content | upper }}", "(`content | upper`)"),
        ("{{ m.content if loop.first else raise_exception('One') }}", "fails (One)"),
    ],
)
def test_a_template_that_no_table_holds_is_refused(body, message):
    with pytest.raises(onnxbake.BakeError, match=f"{re.escape(message)}.*without --with messages"):
        table_of(EACH.replace("BODY", body))


def test_losing_system_messages_is_a_warning():
    with pytest.warns(UserWarning, match="with a system message.*will refuse such"):
        table = table_of(EACH.replace("BODY", "{{ m.content if m.role != 'system' }}"))
    assert not table.takes([0, 1])


@pytest.mark.oldest
@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"thinking": False}, r"never reads thinking \(its variables: enable_thinking, eos_token"),
        ({"text": "a"}, "never reads text"),
        ({"messages": []}, "sets messages itself"),
        ({"add_generation_prompt": False}, "sets add_generation_prompt itself"),
        ({"enable_thinking": object()}, "enable_thinking must be a JSON value"),
    ],
)
def test_a_variable_without_effect_is_refused(variables, message):
    with pytest.raises(onnxbake.BakeError, match=message):
        check_variables(tokenizer_with(TEMPLATES["reasons"]), variables)


def test_the_flag_reads_json_or_else_text():
    pairs = ["a=False", "b=none", "stop=3", "'day=1 May'", "'e=[{\"f\": null}]'"]
    command = "build model -o a.onnx" + "".join(f" --template-option {pair}" for pair in pairs)
    expected = {"a": False, "b": "none", "stop": 3, "day": "1 May", "e": [{"f": None}]}
    assert parse_arguments(shlex.split(command)).template_options == expected
