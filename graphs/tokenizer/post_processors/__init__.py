"""The post-processors, which put special tokens around one text or a pair.

`POST_PROCESSORS` finds each by its `type` in `tokenizer.json`. It adds no nodes, but returns a
template (start with `template.py`), which `filling.py` fills. `offsets.py` has the
`trim_offsets` option that some post-processors have.
"""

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
