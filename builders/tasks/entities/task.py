"""The task `token-classification`: finds the entities, such as names, in each text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.bundle import Bundle
from onnxbake.calling.encoder_outputs import Entity

if TYPE_CHECKING:
    from onnxbake.builders.checkpoint.folder import Checkpoint
    from onnxbake.builders.options import Options
    from onnxbake.builders.tasks.comparison import Verifier


class TokenClassification(EncoderTask):
    name = "token-classification"
    main_output = "entities"
    options = (*EncoderTask.options, "aggregation")
    entry_columns: ClassVar = {"text": "entity"} | {
        name: name for name in ("label", "score", "start", "end")
    }
    printed_tensors = ("label", "entity")

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForTokenClassification")

    def outputs(self, result: list[Entity]) -> Outputs:
        return {"entities": list(map(vars, result))}

    def build(self, checkpoint: Checkpoint, options: Options) -> dict[str, Any]:
        from onnxbake.builders.tasks.entities.build import build

        return build(checkpoint, options, self)

    def verifier(self, bundle: Bundle, checkpoint: Checkpoint) -> Verifier:
        from onnxbake.builders.tasks.entities.verifier import EntityVerifier

        return EntityVerifier(bundle, checkpoint)
