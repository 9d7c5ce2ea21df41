"""Finding from a chat template itself whether it treats all messages alike."""

import random
import re

import pytest
import tokenizers
import transformers

from onnxbake.builders.tokenizers.chat.branches import TemplateBranches
from onnxbake.builders.tokenizers.chat.placeholders import PLACEHOLDER, any_spaces, any_text
from onnxbake.builders.tokenizers.chat.unknowns import MessageUseError

pytestmark = pytest.mark.oldest

START = "{% set m = messages[-1] %}{% set c = m.content %}"
SYSTEM = {"role": "system", "content": "Be brief. /quiet"}

FINDS_THE_QUERY = """
{%- set ns = namespace(query=messages | length - 1, found=false) %}
{%- for turn in messages[::-1] %}
  {%- if not ns.found and turn.role == 'user'
        and not (turn.content.startswith('<result>') and turn.content.endswith('</result>')) %}
    {%- set ns.found = true %}{% set ns.query = loop.revindex0 %}
  {%- endif %}
{%- endfor %}
{%- for turn in messages %}
  {{- turn.role }}: {{ '<think>' if turn.role == 'assistant' and loop.index0 > ns.query }}
  {{- turn.content }};
{%- endfor %}"""
"""A test of the user's text that matters only once the assistant has spoken."""

ALIKE = [
    FINDS_THE_QUERY,
    "{{ bos_token + c.strip() ~ '!' }}",
    "{{ c if c is string and c is not mapping and c != none else c | tojson }}",
    "{% if 'tool_calls' in m or m.get('name') or c.text is defined %}?{% endif %}{{ c }}",
    "{% if c %}{{ c }}{% endif %}",
    "{% if c | length > 0 and c != '' %}{{ c | default('', true) }}{% endif %}",
    "{% if '/quiet' in messages[0].content.lower() %}Shh {% endif %}{{ c }}",
    "{% set unused = c.split('a')[0] | upper %}{{ c }}",
    "{% if 'a' in c %}[{{ c }}]{% else %}{{ '[%s]' % c }}{% endif %}",
    "{{ '<{}>'.format(c) }}{{ '(x)'.replace('x', 'y') }}",
    "{% macro turn(text) %}<{{ text | trim }}>{% endmacro %}{% set t = turn(c) %}{{ t }}",
    "{{ messages | selectattr('role', 'eq', 'user') | map(attribute='content') | join }}",
    "{% for each in messages %}{{ 'last' if each == m }}{{ each.content }}{% endfor %}",
    "{% generation %}{{ c }}{% endgeneration %}{{ strftime_now('%Y') }}",
]

TESTS = {
    "'/x' in c": "'/x' in content",
    "'/x' not in c | lower": "'/x' in content | lower",
    "c.startswith('/')": "content.startswith('/')",
    "c['endswith']('?')": "content.endswith('?')",
    "(c | attr('isdigit'))()": "content | attr('isdigit')()",
    "c | length > 9000": "content | length > 9000",
    "0 < c | length < 3": "content | length < 3",
    "c | wordcount is even": "content | wordcount is even()",
    "c[0] == '/'": "content[0] == '/'",
    "c[:2] == '/x'": "content[:2] == '/x'",
    "c | trim == 'ping'": "content == 'ping'",
    "c in ['a', 'b']": "content in ['a', 'b']",
    "c is lower": "content is lower()",
    "c > 'm'": "content > 'm'",
    "'/x' in 'a' ~ c": "'/x' in 'a{content}'",
    "'/x' in m | tojson": "| tojson",
    "'ping' in m.values()": "'ping' in",
    "{'ping': 1}[c]": "{'ping': 1}[content]",
    "{'ping': 1}.get(c)": "{'ping': 1}.get(content)",
    "{c: 1}.ping": "{content: 1}.ping",
    "m == {'role': 'user', 'content': 'ping'}": "== {'role': 'user', 'content': 'ping'}",
    "messages | selectattr('content', 'eq', 'ping') | list": "content == 'ping'",
    "messages | map(attribute='content') | map('int') | sum": "| sum",
    "messages | map(attribute='content') | unique | list | length == 2": "| unique",
}
"""Each condition, and how a refusal quotes it."""

OTHER_USES = {
    "{{ c.replace('/x', '') }}": "changes a message (`content.replace('/x', '')`)",
    "{{ c | truncate(9000) }}": "changes a message (`content | truncate(9000)`)",
    "{{ c.rstrip('~') }}": "changes a message (`content.rstrip('~')`)",
    "{{ '%.9000s' % c }}": "changes a message (`'%.9000s' % content`)",
    "{{ '{:.9000}'.format(c) }}": "changes a message (`'{:.9000}'.format(content)`)",
    "{% filter replace('/x', '') %}{{ c }}{% endfilter %}": "changes a message",
    "{{ c | trim if '/x' in c else c }}": "branches",
    "{% for x in messages if '/x' not in x.content %}{{ x.content }}{% endfor %}": "branches",
    "{% set t %}{{ c }}{% endset %}{{ c }}{{ '/x' in t or '' }}": "'/x' in content",
    "{{ c }}{{ nothing.here if '/x' in c }}": "branches",
    "{% for letter in c %}{{ letter }}{% endfor %}": "loops over parts of a message",
    "{% for line in c.splitlines() %}{{ line }}{% endfor %}": "(`content.splitlines()`)",
    "{% for n in range(20) %}{% if n | string in c %}{% endif %}{% endfor %}": "too many ways",
}


def tokenizer_with(template):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", chat_template=template
    )


def turns(*texts):
    roles = ["user", "assistant"] * len(texts)
    return [SYSTEM, *({"role": r, "content": t} for r, t in zip(roles, texts, strict=False))]


@pytest.mark.parametrize("template", ALIKE, ids=range(len(ALIKE)))
def test_one_rendering_holds_for_every_message(template):
    tokenizer, rng = tokenizer_with(START + template), random.Random(0)
    text, rejections = TemplateBranches(tokenizer).render(turns(any_text()))
    assert not rejections
    for _ in range(20):
        words = rng.choices(["<result>", "</result>", "/quiet", "a", "B c", "{}", "%s"], k=2)
        expected = tokenizer.apply_chat_template(turns("".join(words)), tokenize=False)
        assert PLACEHOLDER.sub("".join(words), text) == expected


@pytest.mark.parametrize(("condition", "quote"), TESTS.items(), ids=range(len(TESTS)))
def test_a_branch_on_the_message_is_quoted(condition, quote):
    branches = TemplateBranches(tokenizer_with(START + "{{ c }}{{ '!' if " + condition + " }}"))
    with pytest.raises(MessageUseError, match=f"branches on .*{re.escape(quote)}"):
        branches.render(turns(any_text()))


@pytest.mark.parametrize(("template", "message"), OTHER_USES.items(), ids=range(len(OTHER_USES)))
def test_other_uses_of_the_message_are_named(template, message):
    with pytest.raises(MessageUseError, match=re.escape(message)):
        TemplateBranches(tokenizer_with(START + template)).render(turns(any_text()))


def test_a_branch_that_only_white_space_reaches():
    template = START + "{{ c }}{{ '!' if not c.strip() and '\\t\\t' in c }}"
    branches = TemplateBranches(tokenizer_with(template))
    assert branches.render(turns(any_text())).text == any_text()
    with pytest.raises(MessageUseError, match=re.escape(r"`'\t\t' in content`")):
        branches.render(turns(any_spaces()))


def test_many_turns():
    """If the user's last text is a result, the assistant's turn before it is written otherwise."""
    branches = TemplateBranches(tokenizer_with(FINDS_THE_QUERY))
    first, second, third = map(any_text, range(3))
    assert branches.render(turns("Hi", second, "Go on")).text.count(second) == 1
    with pytest.raises(MessageUseError, match="result>"):
        branches.render(turns(first, second, third))
