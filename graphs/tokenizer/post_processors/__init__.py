"""Post-processors, keyed by their `type`: templates for special tokens, and trimmed offsets."""

from collections.abc import Callable

from onnxbake.graphs.tokenizer.description import Step
from onnxbake.graphs.tokenizer.post_processors import template
from onnxbake.graphs.tokenizer.post_processors.template import Slot

POST_PROCESSORS: dict[str, Callable[[Step, bool], list[Slot]]] = {
    "BertProcessing": template.bert,
    "ByteLevel": template.texts_alone,
    "RobertaProcessing": template.roberta,
    "TemplateProcessing": template.template_processing,
}
