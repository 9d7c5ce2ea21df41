"""The task `zero-shot-classification`: each text gets one of the labels that the call gives."""

from collections.abc import Mapping
from typing import Any, ClassVar

from onnxbake.builders.tasks.batching import BatchRule
from onnxbake.builders.tasks.encode.task import EncoderTask
from onnxbake.builders.tasks.task import Outputs, Traits
from onnxbake.calling.encoder_outputs import Classification
from onnxbake.graphs import limits
from onnxbake.graphs.tasks.encode.parameters import ZERO_SHOT_PARAMETERS


class ZeroShotClassification(EncoderTask):
    name = "zero-shot-classification"
    method = "classify"
    text_inputs: ClassVar = {"text": "I was charged twice this month."}
    required_lists: ClassVar = {"labels": ("billing", "shipping", "login")}
    main_output = "label"
    side_outputs = ("score",)
    batch_size = limits.LABEL_PAIRS // limits.LABELS
    verifier_class = "ZeroShotVerifier"
    parameters = ZERO_SHOT_PARAMETERS
    exposed_by_default = ("max_input_length", "hypothesis_template", "multi_label")

    def fits(self, traits: Traits) -> bool:
        """Its checkpoints are classifiers of pairs, which is what they are baked as by default."""
        return False

    def batch_rule(self, metadata: Mapping[str, Any]) -> BatchRule:
        """So few rows fit with any number of labels, and still fill the encoder's packs."""
        return BatchRule(rows=self.batch_size)

    def outputs(self, result: Classification) -> Outputs:
        return vars(result)
