"""The task `tokenize`: the tokenizer alone, which needs no weights."""

from collections.abc import Sequence
from typing import Any, ClassVar

from onnxbake.builders.tasks.task import Outputs, Task, Traits
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError


class Tokenize(Task):
    name = "tokenize"
    method = "tokenize"
    text_inputs: ClassVar = {"text": "translate English to German: How are you?"}
    batch_size = 512  # A row is so quick that smaller batches are mostly overhead.
    main_output = "input_ids"
    verifier_class = "TokenizerVerifier"
    needs_model = False

    def fits(self, traits: Traits) -> bool:
        """Every checkpoint has a tokenizer, but it is baked alone only on request."""
        return False

    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        cancellation = keywords.pop("cancellation", None)
        if keywords:
            raise InputError(f"this bundle only tokenizes: drop {', '.join(keywords)}")
        rows = bundle.tokenize(list(texts[0]), cancellation=cancellation)
        return [[{"input_ids": ids}] for ids in rows]
