"""Tiny random models whose templates have each kind of markup for reasoning and for calls."""

from typing import NamedTuple

import tokenizers
import torch
import transformers

from tests.support.checkpoints import trained


class Kind(NamedTuple):
    """`calls` is the Jinja that writes the list `calls`, each with `name` and `arguments`."""

    calls: str
    special: str = ""
    plain: str = ""
    """The added tokens, with spaces between them. Other markers take several tokens."""

    prompt: str = ""
    tokenizer: str = "llama3"


_OBJECT = '{"name": "{{ c.name }}", "arguments": {{ c.arguments | tojson }}}'
_TAGS = (
    "{% for c in calls %}{{ '\\n' if m.content or not loop.first }}"
    f"<tool_call>\n{_OBJECT}\n</tool_call>{{% endfor %}}"
)
_LIST = f"[{{% for c in calls %}}{_OBJECT}{{{{ ', ' if not loop.last }}}}{{% endfor %}}]"

KINDS = {
    "tags": Kind(
        _TAGS,
        plain="<tool_call> </tool_call> <think> </think>",
        prompt="{{ '<think>\\n\\n</think>\\n\\n' if enable_thinking is false }}",
    ),
    "list": Kind(f"<|tool_call|>{_LIST}", special="<|tool_call|>", tokenizer="llama2"),
    "bare": Kind(
        "{{ raise_exception('One call') if calls | length > 1 }}{% set c = calls[0] %}"
        + _OBJECT.replace('"arguments"', '"parameters"'),
        special="<|python_tag|>",
    ),
    "closed list": Kind(
        f"<|tool_call|>{_LIST}<|/tool_call|>", plain="<|tool_call|> <|/tool_call|>"
    ),
    "names": Kind(
        "{% for c in calls %}[TOOL_CALLS]{{ c.name }}[ARGS]{{ c.arguments | tojson }}{% endfor %}",
        special="[TOOL_CALLS] [ARGS] [THINK] [/THINK]",
        prompt="{{ '[THINK][/THINK]' if enable_thinking is false }}",
    ),
    "open reasoning": Kind(_TAGS, prompt="<think>\n{{ '' }}"),
}


def _template(kind):
    return (
        "{% if tools %}tools: {% for t in tools %}{{ t | tojson }};{% endfor %}{{ eos_token }}"
        "{% endif %}{% for m in messages %}{{ m.role }}: {{ m.content }}{% if m.tool_calls %}"
        "{% set calls = m.tool_calls | map(attribute='function') | list %}"
        f"{kind.calls}{{% endif %}}{{{{ eos_token }}}}{{% endfor %}}assistant: {kind.prompt}"
    )


def make_tool_model(folder, name):
    kind = KINDS[name]
    folder.mkdir(exist_ok=True)
    trained.FOR_MODELS[kind.tokenizer](folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for is_special, texts in ((True, kind.special), (False, kind.plain)):
        added = [
            tokenizers.AddedToken(text, special=is_special, normalized=False)
            for text in texts.split()
        ]
        tokenizer.add_tokens(added, special_tokens=is_special)
    tokenizer.chat_template = _template(kind)
    tokenizer.save_pretrained(folder)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=2048,
        initializer_range=0.3,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)


def among(tokenizer, *pieces, seed=1):
    """Returns parameters that draw evenly from the tokens of these texts, and from EOS.

    A grammar that allows none of them draws evenly from those that it does allow.
    """
    kept = {
        token for text in pieces for token in tokenizer(text, add_special_tokens=False).input_ids
    }
    banned = sorted(set(range(len(tokenizer))) - kept - {tokenizer.eos_token_id})
    sampling = {"do_sample": 1, "top_k": 0, "temperature": 1e6, "seed": seed}
    return {"suppress_tokens": banned, **sampling}


def _tool(name, **parameters):
    function = {"name": name, "description": f"Does {name}."}
    if parameters:
        function["parameters"] = {"type": "object", **parameters}
    return {"type": "function", "function": function}


TOOLS = [
    _tool(
        "find",
        properties={"text": {"type": "string", "maxLength": 6}, "name": {"enum": ["{", '"}\\']}},
        required=["text"],
    ),
    _tool(
        "find_all",
        properties={"at": {"type": "array", "items": {"$ref": "#/$defs/At"}, "maxItems": 2}},
        required=["at"],
        **{"$defs": {"At": {"properties": {"é": {"type": "boolean"}}, "required": ["é"]}}},
    ),
    _tool("now"),
]
"""Their arguments are bounded, so that a random model ends them. One name starts another."""
