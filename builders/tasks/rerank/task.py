"""The task `rerank`: each text gets a score for how well it answers a query."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.bundle import Bundle

if TYPE_CHECKING:
    from onnxbake.builders.checkpoint.folder import Checkpoint
    from onnxbake.builders.options import Options
    from onnxbake.builders.tasks.comparison import Verifier


class Rerank(EncoderTask):
    name = "rerank"
    text_inputs: ClassVar = {"text": "The race was won by Ada.", "query": "Who won?"}
    main_output = "score"
    printed_tensors = ("scores",)
    source_library = "sentence-transformers"

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForSequenceClassification") and traits.label_count == 1

    def outputs(self, result: float) -> Outputs:
        return {"score": result}

    def build(self, checkpoint: Checkpoint, options: Options) -> dict[str, Any]:
        from onnxbake.builders.tasks.rerank.build import build

        return build(checkpoint, options, self)

    def verifier(self, bundle: Bundle, checkpoint: Checkpoint) -> Verifier:
        from onnxbake.builders.tasks.rerank.verifier import RerankVerifier

        return RerankVerifier(bundle, checkpoint)
