"""Makes tiny random rerankers that are decoders, or are made of modules."""

import torch

from tests.support.checkpoints.tiny_encoders import FAMILIES, WIDTH
from tests.support.checkpoints.tiny_readers import random_model
from tests.support.sentence_models import cross_encoder

_FIRST = 'messages | selectattr("role", "eq", "%s") | map(attribute="content") | first'
PAIR_TEMPLATE = (
    f"{{%- set task = {_FIRST % 'system'} | default('Find the answer') -%}}"
    "<|im_start|>system\nSay yes or no.<|im_end|>\n<|im_start|>user\nTask: {{ task }}\n"
    f"Query: {{{{ {_FIRST % 'query'} }}}}\nText: {{{{ {_FIRST % 'document'} }}}}<|im_end|>\n"
    "<|im_start|>assistant\n\n\n"
)
"""It is built as Qwen3-Reranker's is."""

INSTRUCTIONS = {"query": "Find a page", "law": "Finde ein Urteil 😀"}


def make_decoder(folder, auto_class="AutoModelForCausalLM", family="qwen3", **changes):
    """It has `PAIR_TEMPLATE`, and no file of sentence-transformers."""
    sizes, write_tokenizer, max_length = FAMILIES[family]
    model, _ = random_model(
        folder, auto_class, family, sizes | changes, write_tokenizer, max_length
    )
    (getattr(model, "score", None) or model.lm_head).weight.mul_(4)
    model.save_pretrained(folder)
    (folder / "chat_template.jinja").write_text(PAIR_TEMPLATE)
    return folder


def make_asker(folder, family="qwen3", tokens=(40, 41), processing_kwargs=None, **changes):
    """A decoder that scores by the logits of `tokens`, in the layout of Qwen3-Reranker."""
    from sentence_transformers.cross_encoder import modules

    base = make_decoder(folder.with_name("base"), family=family, **changes)
    transformer = modules.Transformer(
        str(base), transformer_task="text-generation", processing_kwargs=processing_kwargs
    )
    settings = {"prompts": INSTRUCTIONS, "default_prompt_name": "query"}
    model = cross_encoder(None, modules=[transformer, modules.LogitScore(*tokens)], **settings)
    model.save(str(folder), create_model_card=False)
    return folder


def make_modular(folder, encoder, labels=1):
    """An encoder whose head is made of modules. It has a prompt, which goes before the query."""
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    norm = modules.LayerNorm(WIDTH)
    torch.nn.init.normal_(norm.norm.weight), torch.nn.init.normal_(norm.norm.bias)
    layers = [
        modules.Transformer(str(encoder)),
        modules.Pooling(WIDTH, "cls"),
        modules.Dense(WIDTH, WIDTH, bias=False, activation_function=torch.nn.GELU()),
        norm,
        modules.Dense(WIDTH, labels, activation_function=None, module_output_name="scores"),
    ]
    settings = {"prompts": {"ask": "Tell me: "}, "default_prompt_name": "ask"}
    model = cross_encoder(None, modules=layers, activation_fn=torch.nn.Identity(), **settings)
    model.save(str(folder), create_model_card=False)
    return folder
