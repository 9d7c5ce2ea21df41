"""The task `text-classification`: each text, or pair of texts, gets a label."""

from typing import ClassVar

from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.calling.encoder_outputs import Classification


class TextClassification(EncoderTask):
    name = "text-classification"
    method = "classify"
    text_inputs: ClassVar = {"text": "I loved every minute of it.", "text_pair": ""}
    is_second_optional = True
    main_output = "label"
    verifier_class = "ClassificationVerifier"
    side_outputs = ("score",)

    def fits(self, traits: Traits) -> bool:
        return traits.has_class("ForSequenceClassification") and traits.label_count != 1

    def outputs(self, result: Classification) -> Outputs:
        return vars(result)
