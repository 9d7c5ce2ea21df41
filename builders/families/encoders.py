"""The families whose models can serve as text encoders, by their `model_type`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from onnxbake.builders.checkpoint.weights import Weights
from onnxbake.builders.families import FAMILIES, bart, bert, modernbert, mpnet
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

    def has_class(self, ending: str | None) -> bool:
        """Whether onnxbake has the class whose name ends so, or with None, the bare model."""
        if ending is None:
            return self.embeds
        is_for_texts = ending == "ForSequenceClassification"
        return bool(self.sequence_head if is_for_texts else self.token_head)


def _causal(config_json: _Json, weights: Weights) -> Encoder:
    """Describe a decoder without its output layer. Taken as tied, that need not have weights."""
    family = FAMILIES[config_json["model_type"]]
    model = family({**config_json, "tie_word_embeddings": True}, weights)
    assert model.max_positions is not None
    return Encoder(stack=model.decoder, max_positions=model.max_positions, is_causal=True)


ENCODER_FAMILIES = {
    "bert": EncoderFamily("Bert", bert.bert, bert.bert_head, bert.token_head),
    "distilbert": EncoderFamily("DistilBert", bert.distilbert, bert.distil_head, bert.token_head),
    "roberta": EncoderFamily("Roberta", bert.roberta, bert.roberta_head, bert.token_head),
    "xlm-roberta": EncoderFamily("XLMRoberta", bert.roberta, bert.roberta_head, bert.token_head),
    "mpnet": EncoderFamily("MPNet", mpnet.describe, bert.roberta_head, bert.token_head),
    "modernbert": EncoderFamily(
        "ModernBert", modernbert.describe, modernbert.sequence_head, modernbert.token_head
    ),
    "bart": EncoderFamily("Bart", bart.classifier, bart.sequence_head, embeds=False),
    "llama": EncoderFamily("Llama", _causal),
    "mistral": EncoderFamily("Mistral", _causal),
    "qwen2": EncoderFamily("Qwen2", _causal),
    "qwen3": EncoderFamily("Qwen3", _causal),
}
