"""Chat templates with the features of published ones, and random conversations to give them."""

import shutil

from tests.support.checkpoints.tiny import edit_json

_SPLIT_OFF_SYSTEM = (
    "{% set rules = messages[0].content if messages[0].role == 'system' else none %}"
    "{% set turns = messages if rules is none else messages[1:] %}"
)
_ALTERNATE = (
    "{% if m.role != loop.cycle('user', 'assistant') %}{{ raise_exception('Take turns') }}"
    "{% endif %}"
)

TEMPLATES = {
    "wraps": (
        "{% if messages[0].role != 'system' %}{{ eos_token }}system: Be kind.{% endif %}"
        "{% for m in messages %}{{ eos_token }}{{ m.role }}: {{ m.content }}{% endfor %}"
        "{{ eos_token }}assistant:"
    ),
    "dated": (
        _SPLIT_OFF_SYSTEM + "On {{ day | default(strftime_now('%d %b')) }}: "
        "{{ (rules or '') | trim }}{% for m in turns %}{{ eos_token }}{{ m.role }}:\n"
        "{{ m.content | trim }}{% endfor %}{{ eos_token }}"
    ),
    "system in the first turn": (
        _SPLIT_OFF_SYSTEM + "{% for m in turns %}" + _ALTERNATE
        + "{% set head = '<<' + rules + '>>\\n\\n' if loop.first and rules is not none else '' %}"
        "{{ loop.cycle('Q: ', ' A: ') }}{{ (head + m.content).strip() }} {{ eos_token }}"
        "{% endfor %}"
    ),
    "system in the last turn": (
        _SPLIT_OFF_SYSTEM + "{% for m in turns %}" + _ALTERNATE
        + "{{ loop.cycle('Q:', 'A:') }}{{ rules + '; ' if loop.last and rules is not none }}"
        "{{ m.content }}{{ eos_token }}{% endfor %}"
    ),
    "no system": (
        "{% for m in messages %}" + _ALTERNATE + "{{ m.role }} {{ m.content | trim }}"
        "{{ eos_token }}{% endfor %}"
    ),
    "switch in the system message": (
        _SPLIT_OFF_SYSTEM + "{% set loud = '/loud' in (rules or '') %}"
        "{{ (rules or '').replace('/loud', '').rstrip() or 'Help.' }}"
        "{% for m in turns if m.role != 'system' %}{{ eos_token }}{{ m.role }}{{ '!' if loud }}:"
        "{{ m.content.lstrip('\\n') if m.role == 'assistant' else m.content }}{% endfor %}"
    ),
    "reasons": (
        "{% set ns = namespace(query=0) %}{% for m in messages %}"
        "{% if m.role == 'user' and not m.content.startswith('<result>') %}"
        "{% set ns.query = loop.index0 %}{% endif %}{% endfor %}"
        "{% for m in messages %}{% set text = m.content %}"
        "{% if m.role == 'assistant' and '</think>' in text and loop.index0 < ns.query %}"
        "{% set text = text.split('</think>')[-1].lstrip('\\n') %}{% endif %}"
        "{{ m.role[0] }}:\n{{ text }}{{ eos_token }}{% endfor %}"
        "a:{{ '<think></think>' if enable_thinking is false }}"
    ),
    "trims after reasoning": (
        "{% for m in messages %}"
        "{% set reasons = m.role == 'assistant' and '</think>' in m.content %}"
        "{{ m.role[0] }}:\n{{ m.content.split('</think>')[-1] | trim if reasons else m.content }}"
        "{{ eos_token }}{% endfor %}a:"
    ),
    "keeps the last reasoning": (
        "{% set ns = namespace(answer=0) %}{% for m in messages %}"
        "{% if m.role == 'assistant' %}{% set ns.answer = loop.index %}{% endif %}{% endfor %}"
        "{% for m in messages %}{% set text = m.content %}"
        "{% if m.role == 'assistant' and loop.index < ns.answer and '</think>' in text %}"
        "{% set text = text.split('</think>')[-1] | trim %}{% endif %}"
        "{{ m.role[0] }}:\n{{ text }}{{ eos_token }}{% endfor %}a:"
    ),
}  # fmt: skip

_WORDS = ("Hello", "a b", "Why?", "é😀", "明天", "<think>", "</think>", " ", "\n", "\n\n", "\u3000")


def with_template(checkpoint, folder, template, **tokenizer_config):
    """A copy of a tiny checkpoint that has this template, and room for a conversation."""
    shutil.copytree(checkpoint, folder)
    (folder / "chat_template.jinja").write_text(TEMPLATES.get(template, template))
    edit_json(folder / "tokenizer_config.json", **tokenizer_config)
    edit_json(folder / "config.json", max_position_embeddings=1024)
    return folder


def random_conversation(rng):
    """Roles and texts. Most take turns, and the others have any order that ends with the user."""
    if rng.random() < 0.7:
        roles = [*[0] * rng.randrange(2), *[1, 2] * rng.randrange(5), 1]
    else:
        roles = [*rng.choices(range(3), k=rng.randrange(8)), 1]
    return roles, ["".join(rng.choices(_WORDS, k=rng.randrange(8))) for _ in roles]


def as_messages(roles, texts):
    names = ("system", "user", "assistant")
    return [{"role": names[r], "content": text} for r, text in zip(roles, texts, strict=True)]
