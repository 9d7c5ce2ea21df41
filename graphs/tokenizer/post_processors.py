"""Post-processors, keyed by their `type`. Each gives a template for the special tokens."""

from collections.abc import Callable
from typing import TypeAlias

from onnxbake.graphs.tokenizer.description import Step

Template: TypeAlias = list[int | str]
"""Token ids, with "A" in the place of the text."""


def template_processing(step: Step) -> Template:
    template: Template = []
    for item in step["single"]:
        if "Sequence" in item:
            template.append(item["Sequence"]["id"])
        else:
            template += step["special_tokens"][item["SpecialToken"]["id"]]["ids"]
    return template


POST_PROCESSORS: dict[str, Callable[[Step], Template]] = {
    "TemplateProcessing": template_processing,
}
