"""The texts that a printed call feeds."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx_ir as ir

_TEXTS = {
    "text": "translate English to German: How are you?",
    "question": "Who won?",
    "context": "The race was won by Ada.",
}


def example_texts(graph: "ir.Graph") -> dict[str, str]:
    """A text for each of the graph's text inputs, by its name without `_utf8`."""
    names = {str(value.name).removesuffix("_utf8") for value in graph.inputs}
    return {name: text for name, text in _TEXTS.items() if name in names}
