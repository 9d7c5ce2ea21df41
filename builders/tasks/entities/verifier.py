"""Comparing entities with those of the pipeline `token-classification`."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Sample, differ, scores_differ
from onnxbake.builders.tasks.encode.verifier import EncoderVerifier, users_pipeline
from onnxbake.builders.tasks.entities.oracle import whole_entities
from onnxbake.bundle import Bundle
from onnxbake.calling.encoder_outputs import Entity
from onnxbake.errors import OnnxbakeError

_CORRECTED = (
    "The pipeline can cut a word or a character, and join punctuation to a word. So onnxbake gave"
    " it the bundle's rules for those."
)


class EntityVerifier(EncoderVerifier):
    closeness = "its entities have the same labels and offsets"

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        super().__init__(bundle)
        if self.set_by_user.get("max_input_length"):
            cause = "the pipeline cannot both cut a text and read it in windows"
            raise OnnxbakeError(f"{cause}: verify a bake without --set max_input_length")
        auto_class = "AutoModelForTokenClassification"
        self._pipeline = users_pipeline(checkpoint, "token-classification", auto_class)
        self.limit_length(self._pipeline.tokenizer, self._pipeline.model)

    def caveats(self) -> list[str]:
        return [*super().caveats(), _CORRECTED]

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        found = self.bundle.entities(sample.text)
        aggregation, stride = self.bundle.metadata["aggregation"], self.bundle.metadata["overlap"]
        expected = whole_entities(self._pipeline, sample.text, aggregation, stride)
        differences = list(differ("entities", _spans(found), _spans(expected)))
        if differences:
            return differences, False
        for ours, theirs in zip(found, expected, strict=True):
            differences += scores_differ(ours.score, theirs.score)
        return differences, True


def _spans(entities: list[Entity]) -> list[tuple[str, int, int]]:
    return [(it.label, it.start, it.end) for it in entities]
