"""The prompts of an embedder or a reranker, and how they and the texts reach its model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnxbake.builders.options import Options
from onnxbake.builders.tasks.encode.library_files import LibraryFiles
from onnxbake.builders.tasks.encode.templates import SourceTemplate
from onnxbake.builders.tasks.values import is_text
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.errors import BakeError
from onnxbake.graphs.limits import STOP_BYTES
from onnxbake.graphs.tasks.encode.prompts import Framing, Prefixes


class Prompts(NamedTuple):
    """Those of the checkpoint, and of `--prompt`."""

    by_name: Mapping[str, str]
    default: list[str]
    """The name of the one that a call gets if it names none, as the parameter `prompt` has it."""

    @classmethod
    def read(cls, files: LibraryFiles, options: Options, usual: Sequence[str] = ()) -> "Prompts":
        """The `usual` names always exist, and are empty unless they are given a text."""
        texts = dict.fromkeys(usual, "") | files.prompts | dict(options.prompts or {})
        for name, text in texts.items():
            if not (is_text(name) and 0 < len(name.encode()) <= STOP_BYTES and is_text(text)):
                allowed = f"a name of 1 to {STOP_BYTES} bytes, and a text in valid UTF-8"
                raise BakeError(f"a prompt must have {allowed}, not {name!a:.80} and {text!a:.80}")
        default = files.settings.get("default_prompt_name")
        return cls(texts, [default] if default else [])

    @property
    def by_number(self) -> list[str]:
        """The first is no prompt."""
        return ["", *self.by_name.values()]

    def framing(
        self,
        files: LibraryFiles,
        source: SourceTokenizer,
        options: Options,
        roles: Mapping[str, str],
    ) -> Framing:
        """Return the chat template if the library applies it, and else the prompts as prefixes.

        `roles` has the role of the message that each text input then becomes.
        """
        message_format = files.message_format(source) if options.chat else None
        if message_format is None:
            return Prefixes(self.by_number)
        template = SourceTemplate(source.reference, roles, message_format, files.template_options)
        return template.compiled(self.by_number)
