"""Loading a checkpoint's tokenizer. The installed transformers is the truth about it."""

import json
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.unicode import TokenizersUnicode
from onnxbake.errors import BakeError, one_line
from onnxbake.graphs.errors import UnsupportedError
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer

_VOCABULARIES = ("tokenizer.json", "spiece.model")


@dataclass(frozen=True)
class SourceTokenizer:
    reference: Any
    """transformers' own."""

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> "SourceTokenizer":
        from transformers import AutoTokenizer  # Slow to import, so cheap errors come first.

        # Without a vocabulary, transformers 5 makes up an empty one.
        files = [file for file in _VOCABULARIES if checkpoint.has(file)]
        checkpoint.path(files[0] if files else " or ".join(_VOCABULARIES))
        try:
            return cls(AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False))
        except Exception as error:
            raise BakeError(
                f"transformers cannot load the tokenizer of {checkpoint.name} ({one_line(error)}):"
                " restore its files"
            ) from error

    @property
    def max_length(self) -> int:
        return int(self.reference.model_max_length)

    @property
    def cuts_from_left(self) -> bool:
        return bool(self.reference.truncation_side == "left")

    def compile(self) -> GraphTokenizer:
        reference = self.reference
        if not hasattr(reference, "backend_tokenizer"):
            raise UnsupportedError(f"{type(reference).__name__}, a tokenizer written in Python,")
        if reference.split_special_tokens:
            raise UnsupportedError("the tokenizer's split_special_tokens")
        description = json.loads(reference.backend_tokenizer.to_str())
        clean_up = bool(reference.clean_up_tokenization_spaces)
        return GraphTokenizer(description, TokenizersUnicode(), clean_up)
