"""The task `text-classification`: each text, or pair of texts, gets a label."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.bundle import Bundle
from onnxbake.calling.encoder_outputs import Classification

if TYPE_CHECKING:
    from onnxbake.builders.checkpoint.folder import Checkpoint
    from onnxbake.builders.options import Options
    from onnxbake.builders.tasks.comparison import Verifier


class TextClassification(EncoderTask):
    name = "text-classification"
    text_inputs: ClassVar = {"text": "I loved every minute of it.", "text_pair": ""}
    is_second_optional = True
    main_output = "label"
    side_outputs = ("score",)

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForSequenceClassification") and traits.label_count != 1

    def outputs(self, result: Classification) -> Outputs:
        return vars(result)

    def build(self, checkpoint: Checkpoint, options: Options) -> dict[str, Any]:
        from onnxbake.builders.tasks.classify.build import build

        return build(checkpoint, options, self)

    def verifier(self, bundle: Bundle, checkpoint: Checkpoint) -> Verifier:
        from onnxbake.builders.tasks.classify.verifier import ClassificationVerifier

        return ClassificationVerifier(bundle, checkpoint)
