"""Comparing entities with those of the pipeline `token-classification`."""

from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Sample, differ, scores_differ
from onnxbake.builders.tasks.encode.verifier import EncoderVerifier, users_pipeline
from onnxbake.bundle import Bundle
from onnxbake.errors import OnnxbakeError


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

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        found = self.bundle.entities(sample.text)
        stride = self.bundle.metadata["overlap"]
        expected = self._pipeline(sample.text, aggregation_strategy="simple", stride=stride)
        spans = [(each["entity_group"], each["start"], each["end"]) for each in expected]
        differences = list(
            differ("entities", [(it.label, it.start, it.end) for it in found], spans)
        )
        if differences:
            return differences, False
        for ours, theirs in zip(found, expected, strict=True):
            differences += scores_differ(ours.score, float(theirs["score"]))
        return differences, True
