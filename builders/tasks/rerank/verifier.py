"""Comparing scores with those of `CrossEncoder.predict`."""

import math
from collections.abc import Sequence
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Sample, scores_differ
from onnxbake.builders.tasks.encode.verifier import TEXTS, PromptedVerifier, users_library_model
from onnxbake.bundle import Bundle

_QUANTIZED_TOLERANCE = 0.1


class RerankVerifier(PromptedVerifier):
    samples: Sequence[Sample] = (
        *(Sample(text, TEXTS[0]) for text in TEXTS),
        Sample(TEXTS[-1], TEXTS[2] * 5),
    )
    closeness = f"its score is within {_QUANTIZED_TOLERANCE}, or within that share of its size"

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        super().__init__(bundle)
        prompts = self.options["prompts"]
        self.model = users_library_model(checkpoint, "CrossEncoder", prompts=prompts)
        self.configure_transformer()

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        text, query = sample
        found = self.bundle.rerank(query, text, **parameters)
        expected = float(
            self.model.predict([(query, text)], **self.prompt_arguments(parameters))[0]
        )
        tolerance = _QUANTIZED_TOLERANCE
        is_close = math.isclose(found, expected, rel_tol=tolerance, abs_tol=tolerance)
        return list(scores_differ(found, expected)), is_close
