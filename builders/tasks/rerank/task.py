"""The task `rerank`: each text gets a score for how well it answers a query."""

from typing import ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits


class Rerank(EncoderTask):
    name = "rerank"
    method = "rerank"
    text_inputs: ClassVar = {"text": "The race was won by Ada.", "query": "Who won?"}
    main_output = "score"
    verifier_class = "RerankVerifier"
    printed_tensors = ("scores",)
    source_library = "sentence-transformers"

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForSequenceClassification") and traits.label_count == 1

    def outputs(self, result: float) -> Outputs:
        return {"score": result}
