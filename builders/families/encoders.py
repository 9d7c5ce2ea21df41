"""The families whose models can serve as text encoders, by their `model_type`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from onnxbake.builders.checkpoint.config import refuse_unless
from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import FAMILIES, bart, bert, deberta, gte, modernbert, mpnet
from onnxbake.builders.families.gemma import EmbeddingGemma
from onnxbake.graphs.description.encoder import Encoder, Head, Pooler

_Json: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class EncoderFamily:
    """How to describe a family's encoder, and the heads that transformers has for it.

    A head is given config.json, the weights, the encoder's width and the number of labels, and ends
    in logits. It is None if onnxbake does not have it.
    """

    class_prefix: str
    """What the names of its classes in transformers start with."""

    encoder: Callable[[_Json, Weights], Encoder]
    sequence_head: Callable[[_Json, Weights, int, int], Pooler] | None = None
    token_head: Callable[[_Json, Weights, int, int], Head] | None = None
    embeds: bool = True
    """Whether it also serves without a head."""

    answers: bool = False
    """Whether it has a class that answers questions, whose head is one layer, `qa_outputs`."""

    generating_class: str | None = None
    """Its class that generates text, if it is a decoder. A bare one need not be an embedder."""

    def class_name(self, ending: str | None) -> str:
        own = self.generating_class if ending == "ForCausalLM" else None
        return own or self.class_prefix + (ending or "")

    def has_class(self, ending: str | None) -> bool:
        """Whether onnxbake has the class whose name ends so, or with None, the bare model."""
        if ending is None:
            return self.embeds
        heads = {
            "ForSequenceClassification": self.sequence_head,
            "ForTokenClassification": self.token_head,
            "ForQuestionAnswering": self.answers,
            "ForCausalLM": self.generating_class,
        }
        return bool(heads[ending])


def _causal(config_json: _Json, weights: Weights) -> Encoder:
    """Describe a decoder without its output layer. Taken as tied, that need not have weights."""
    family = FAMILIES[config_json["model_type"]]
    model = family({**config_json, "tie_word_embeddings": True}, weights)
    assert model.max_positions is not None
    return Encoder(stack=model.decoder, max_positions=model.max_positions, is_causal=True)


def _gemma3(config_json: _Json, weights: Weights) -> Encoder:
    if not config_json.get("use_bidirectional_attention"):
        return _causal(config_json, weights)
    refuse_unless(config_json, is_causal=False)
    model = EmbeddingGemma({**config_json, "tie_word_embeddings": True}, weights)
    return Encoder(stack=model.transformer().decoder, max_positions=model.max_positions)


def _last_token_head(config_json: _Json, weights: Weights, width: int, labels: int) -> Pooler:
    """The head that transformers has for every decoder reads the last token that is no padding."""
    padding_id = config_json.get("pad_token_id")
    head = [weights.linear("score", width, labels, bias=False)]
    return Pooler(["lasttoken"], head, padding_id if isinstance(padding_id, int) else None)


def _decoder(prefix: str) -> EncoderFamily:
    return EncoderFamily(prefix, _causal, _last_token_head, generating_class=f"{prefix}ForCausalLM")


_like_bert = partial(EncoderFamily, token_head=bert.token_head, answers=True)

ENCODER_FAMILIES = {
    "bert": _like_bert("Bert", bert.bert, bert.bert_head),
    "distilbert": _like_bert("DistilBert", bert.distilbert, bert.distil_head),
    "roberta": _like_bert("Roberta", bert.roberta, bert.roberta_head),
    "xlm-roberta": _like_bert("XLMRoberta", bert.roberta, bert.roberta_head),
    "deberta-v2": _like_bert("DebertaV2", deberta.Deberta.describe, deberta.sequence_head),
    "gte": EncoderFamily("Gte", gte.gte, bert.bert_head, bert.token_head),
    "nomic_bert": EncoderFamily("NomicBert", gte.nomic, bert.bert_head, bert.token_head),
    "mpnet": EncoderFamily("MPNet", mpnet.describe, bert.roberta_head, bert.token_head),
    "modernbert": EncoderFamily(
        "ModernBert", modernbert.describe, modernbert.sequence_head, modernbert.token_head
    ),
    "bart": EncoderFamily("Bart", bart.classifier, bart.sequence_head, embeds=False),
    "llama": _decoder("Llama"),
    "mistral": _decoder("Mistral"),
    "qwen2": _decoder("Qwen2"),
    "qwen3": _decoder("Qwen3"),
    "gemma3_text": EncoderFamily("Gemma3Text", _gemma3, generating_class="Gemma3ForCausalLM"),
}

BARE_ENCODERS = {
    f"{family.class_prefix}Model"
    for family in ENCODER_FAMILIES.values()
    if family.embeds and not family.generating_class
}
"""The classes that can be meant only for embedding."""
