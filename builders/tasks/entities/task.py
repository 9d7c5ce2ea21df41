"""The task `token-classification`: finds the entities, such as names, in each text."""

from typing import ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.calling.encoder_outputs import Entity


class TokenClassification(EncoderTask):
    name = "token-classification"
    method = "entities"
    main_output = "entities"
    verifier_class = "EntityVerifier"
    options = (*EncoderTask.options, "aggregation")
    entry_columns: ClassVar = {"text": "entity"} | {
        name: name for name in ("label", "score", "start", "end")
    }
    printed_tensors = ("label", "entity")

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForTokenClassification")

    def outputs(self, result: list[Entity]) -> Outputs:
        return {"entities": list(map(vars, result))}
