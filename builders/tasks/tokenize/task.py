"""The task `tokenize`: the tokenizer alone, which needs no weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from onnxbake.builders.tasks.task import Outputs, Task, Traits
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError

if TYPE_CHECKING:
    from onnxbake.builders.checkpoint.folder import Checkpoint
    from onnxbake.builders.options import Options
    from onnxbake.builders.tasks.comparison import Verifier


class Tokenize(Task):
    name = "tokenize"
    text_inputs: ClassVar = {"text": "translate English to German: How are you?"}
    main_output = "input_ids"
    needs_model = False

    def fits(self, traits: Traits) -> bool:
        """Every checkpoint has a tokenizer, but it is baked alone only on request."""
        return False

    def build(self, checkpoint: Checkpoint, options: Options) -> dict[str, Any]:
        from onnxbake.builders.tasks.tokenize.build import build

        return build(checkpoint, options)

    def call(self, bundle: Bundle, *texts: Sequence[str], **keywords: Any) -> list[list[Outputs]]:
        cancellation = keywords.pop("cancellation", None)
        if keywords:
            raise InputError(f"this bundle only tokenizes: drop {', '.join(keywords)}")
        rows = bundle.tokenize(list(texts[0]), cancellation=cancellation)
        return [[{"input_ids": ids}] for ids in rows]

    def verifier(self, bundle: Bundle, checkpoint: Checkpoint) -> Verifier:
        from onnxbake.builders.tasks.tokenize.verifier import TokenizerVerifier

        return TokenizerVerifier(bundle, checkpoint)
