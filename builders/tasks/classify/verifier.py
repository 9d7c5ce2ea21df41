"""Comparing labels and scores with those of the pipeline `text-classification`."""

from collections.abc import Sequence
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Sample, differ, scores_differ
from onnxbake.builders.tasks.encode.verifier import TEXTS, EncoderVerifier, users_pipeline
from onnxbake.bundle import Bundle


class ClassificationVerifier(EncoderVerifier):
    samples: Sequence[Sample] = (
        *map(Sample, TEXTS),
        Sample(TEXTS[2], TEXTS[0]),
        Sample(TEXTS[2] * 5, TEXTS[-1]),
    )
    closeness = "it has the same label"

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        super().__init__(bundle)
        auto_class = "AutoModelForSequenceClassification"
        self._pipeline = users_pipeline(checkpoint, "text-classification", auto_class)
        self.limit_length(self._pipeline.tokenizer, self._pipeline.model)

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        text, pair = sample
        found = self.bundle.classify(text, pair)
        given = {"text": text, "text_pair": pair or None}
        (ranked,) = self._pipeline([given], top_k=None, truncation=True)
        differences = list(differ("label", found.label, ranked[0]["label"]))
        is_close = not differences
        for expected in ranked:
            differences += scores_differ(found.scores[expected["label"]], expected["score"])
        return differences, is_close
