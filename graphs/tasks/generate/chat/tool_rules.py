"""What a chat template does with tools, calls and results, beside the markup around their parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from onnxbake.graphs.tasks.generate.chat.call_syntax import CallSyntax
from onnxbake.graphs.tasks.generate.chat.json_writing import Spelling


class DefinitionForm(NamedTuple):
    """What a template writes of a tool, and how."""

    spelling: Spelling
    member: str | None = None
    """The one key whose value is written, such as "function", or None for the whole tool."""

    omitted_key: str | None = None
    """A key of that object which is left out."""

    def spell(self, tool: dict[str, Any]) -> str:
        """Return the definition that the graph would write."""
        shown = tool[self.member] if self.member else tool
        return self.spelling.spell({key: shown[key] for key in shown if key != self.omitted_key})


@dataclass(frozen=True)
class ToolRules:
    """How `parts.py` turns tools, calls and results into parts, and in what order those go."""

    definition_form: DefinitionForm
    arguments_spelling: Spelling
    call_parts: Sequence[int]
    result_parts: Sequence[int]
    """The kinds of the parts that each call and each result has, in the order of writing."""

    escapes_results: bool
    """Whether a result is written as a JSON string, as by Llama 3. The quotes are markup."""

    keeps_remarks: bool
    """Whether the assistant's text before its calls is written at all."""

    call_syntax: CallSyntax = CallSyntax("", "", None, "", None)  # noqa: RUF009
    """How the model writes calls. It is read off the finished table, so it is filled in last."""

    definitions_first: bool = False
    """Whether the definitions go before the preamble, where the two are written together."""

    moves_definitions: bool = False
    """Whether they are written just before the user's last message, as by Mistral."""

    loses_preamble: bool = False
    """Whether a conversation that ends with a result is written without its preamble."""

    spares_reasoning: bool = False
    """Whether a remark after the user's last message is written whole, with its reasoning."""

    thought_start: str | None = None
    """If such a remark is instead split into thought and text: what starts the thought."""
