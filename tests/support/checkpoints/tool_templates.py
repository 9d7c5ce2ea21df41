"""Chat templates with the features that published ones have for tools, and checkpoints for them."""

import tokenizers
import torch
import transformers

from tests.support.checkpoints.chat_templates import with_template

_SPLIT_OFF_SYSTEM = (
    "{% set rules = messages[0].content if messages[0].role == 'system' else none %}"
    "{% set turns = messages if rules is none else messages[1:] %}"
)
_FIND_QUESTION = (
    "{% set ns = namespace(question=0) %}{% for m in turns %}{% if m.role == 'user' %}"
    "{% set ns.question = loop.index %}{% endif %}{% endfor %}"
)
_EACH_TURN = "{% for m in turns %}{{ m.role }}:\n{{ m.content }}{{ eos_token }}{% endfor %}"
_PROMPT = "{{ 'assistant:\n' if add_generation_prompt }}"


def _tagged(answer):
    """Each call is between tags, and a run of results is one turn. `answer` writes the text."""
    return (
        _SPLIT_OFF_SYSTEM + _FIND_QUESTION + "{{ 'Help.' if rules is none else rules }}"
        "{% for t in tools or [] %}{{ '\nTool: ' }}{{ t | tojson }}{% endfor %}{{ eos_token }}"
        "{% for m in turns %}{% if m.role == 'tool' %}"
        "{{ 'results:' if loop.previtem.role != 'tool' }}"
        "<tool_response>{{ m.content }}</tool_response>"
        "{{ eos_token if loop.last or loop.nextitem.role != 'tool' }}"
        "{% elif m.role == 'assistant' %}assistant:\n{% set text = m.content %}" + answer
        + "{% for c in m.tool_calls %}{{ '\n' if text or not loop.first }}"
        '<tool_call>\n{"name": "{{ c.function.name }}", "arguments": '
        "{{ c.function.arguments | tojson }}}\n</tool_call>{% endfor %}{{ eos_token }}"
        "{% else %}{{ m.role }}:\n{{ m.content }}{{ eos_token }}{% endif %}{% endfor %}" + _PROMPT
    )  # fmt: skip


TOOL_TEMPLATES = {
    # As Qwen2.5.
    "tagged": _tagged("{{ text }}"),
    # As Qwen3.
    "keeps the latest thoughts": _tagged(
        "{% if '</think>' in text %}"
        "{% set why = text.split('</think>')[0].split('<think>')[-1].strip('\\n') %}"
        "{% set text = text.split('</think>')[-1].lstrip('\\n') %}"
        "{{ '<think>\n' + why + '\n</think>\n' if why and loop.index > ns.question }}"
        "{% endif %}{{ text }}"
    ),
    "spares the latest reasoning": _tagged(
        "{% if '</think>' in text and loop.index < ns.question %}"
        "{% set text = text.split('</think>')[-1] | trim %}{% endif %}{{ text }}"
    ),
    # As SmolLM3, which writes no calls.
    "prints dicts": (
        _SPLIT_OFF_SYSTEM + "{% for t in tools or [] %}{{ t }};{% endfor %}"
        "{{ 'Call so: <tool_call>\n{\"name\": ...}\n</tool_call>' if tools }}"
        "{{ rules | trim if rules is not none }}{{ eos_token }}" + _EACH_TURN + _PROMPT
    ),
    # As Granite 3.3, which writes no calls.
    "indented list": (
        _SPLIT_OFF_SYSTEM + "{{ rules if rules is not none }}{{ eos_token }}"
        "{{ tools | tojson(indent=4) + eos_token if tools }}" + _EACH_TURN + _PROMPT
    ),
    # As Phi-4-mini, which reads neither the variable `tools` nor calls.
    "tools in the system message": (
        "{% for m in messages %}{{ m.role }}:\n{{ m.content }}"
        "{{ '<tools>' + m.tools + '</tools>' if 'tools' in m }}{{ eos_token }}{% endfor %}"
        + _PROMPT
    ),
    # As Llama 3.2.
    "one bare call": (
        _SPLIT_OFF_SYSTEM + "{{ 'With tools. ' if tools }}{{ (rules or '') | trim }}{{ eos_token }}"
        "{% for m in turns %}{{ m.role }}:\n{% if loop.first %}"
        "{% for t in tools or [] %}{{ t | tojson(indent=2) }};{% endfor %}{% endif %}"
        "{% if m.tool_calls %}{{ raise_exception('One call') if m.tool_calls | length > 1 }}"
        '{% set f = m.tool_calls[0].function %}{"name": "{{ f.name }}", "parameters": '
        "{{ f.arguments | tojson }}}{% elif m.role == 'tool' %}{{ m.content | tojson }}"
        "{% else %}{{ m.content | trim }}{% endif %}{{ eos_token }}{% endfor %}" + _PROMPT
    ),
    # As Mistral.
    "ids and late tools": (
        _SPLIT_OFF_SYSTEM
        + "{% set last = turns | selectattr('role', 'eq', 'user') | list | last %}"
        "{% for m in turns %}{% if m.role == 'user' %}{% if tools and m == last %}"
        "{% for t in tools %}{{ '{' }}{% for k, v in t.function.items() if k != 'return' %}"
        "{{ ', ' if not loop.first }}\"{{ k }}\": "
        "{{ '\"' + v + '\"' if v is string else v | tojson }}"
        "{% endfor %}};{% endfor %}{% endif %}"
        "Q:{{ rules + '; ' if loop.last and rules is not none }}{{ m.content }}?"
        "{% elif m.tool_calls %}[TOOL_CALLS][{% for c in m.tool_calls %}"
        "{{ raise_exception('Nine') if c.id | length != 9 }}{{ ', ' if not loop.first }}"
        '{{ (c.function | tojson)[:-1] }}, "id": "{{ c.id }}"}{% endfor %}]{{ eos_token }}'
        "{% elif m.role == 'tool' %}({{ m.content }} for {{ m.tool_call_id }})"
        "{% elif m.role == 'assistant' %}{{ m.content }}{{ eos_token }}"
        "{% else %}{{ raise_exception('No such role') }}{% endif %}{% endfor %}"
    ),
}  # fmt: skip

_TAGS = ["<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
_OTHER_MARKERS = {
    "indented list": ["<|tool_call|>"],
    "tools in the system message": ["<|tool_call|>", "<|/tool_call|>"],
    "one bare call": [],
    "ids and late tools": ["[TOOL_CALLS]"],
}
"""These are special tokens, and the tags that the other templates have are plain added tokens."""


def with_tool_template(checkpoint, folder, template):
    """A copy of a tiny decoder that has this template, the tokens of its markup, and room."""
    with_template(checkpoint, folder, TOOL_TEMPLATES.get(template, template))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    special = template in _OTHER_MARKERS
    markers = _OTHER_MARKERS.get(template, _TAGS)
    added = [tokenizers.AddedToken(it, special=special, normalized=False) for it in markers]
    tokenizer.add_tokens(added, special_tokens=special)
    tokenizer.save_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, max_position_embeddings=4096)
    torch.manual_seed(0)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.save_pretrained(folder)
    return folder
