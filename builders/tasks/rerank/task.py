"""The task `rerank`: each text gets a score for how well it answers a query."""

from typing import ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.graphs.tasks.encode.parameters import PROMPTED_PARAMETERS


class Rerank(EncoderTask):
    name = "rerank"
    method = "rerank"
    text_inputs: ClassVar = {"text": "The race was won by Ada.", "query": "Who won?"}
    main_output = "score"
    verifier_class = "RerankVerifier"
    printed_tensors = ("scores",)
    source_library = "sentence-transformers"
    options = (*EncoderTask.options, "prompts", "chat")
    parameters = PROMPTED_PARAMETERS
    metavars: ClassVar = {"prompt": "NAME"}

    def fits(self, traits: Traits) -> bool:
        has_one_label = traits.has_class("ForSequenceClassification") and traits.label_count == 1
        return traits.is_reranker or has_one_label

    def outputs(self, result: float) -> Outputs:
        return {"score": result}
