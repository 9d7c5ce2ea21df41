"""Comparing labels and scores with those of the pipeline `zero-shot-classification`."""

from collections.abc import Mapping
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import Sample, differ, scores_differ
from onnxbake.builders.tasks.encode.verifier import EncoderVerifier, users_pipeline
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError

_LABELS = ["travel", "a complaint", "praise", "café food"]


class ZeroShotVerifier(EncoderVerifier):
    closeness = "it has the same label"

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        super().__init__(bundle)
        auto_class = "AutoModelForSequenceClassification"
        self._pipeline = users_pipeline(checkpoint, "zero-shot-classification", auto_class)
        self.limit_length(self._pipeline.tokenizer, self._pipeline.model)
        config = self._pipeline.model.config
        # The pipeline reads only label2id, which many fine-tunes leave at its default.
        by_name = {name: number for number, name in config.id2label.items()}
        config.label2id = (config.label2id or {}) | by_name

    def cases(self) -> Mapping[str, Mapping[str, Any]]:
        if "multi_label" not in self.bundle.parameters:
            return super().cases()
        return {"single-label": {"multi_label": False}, "multi-label": {"multi_label": True}}

    def caveats(self) -> list[str]:
        return [f"The labels are {', '.join(_LABELS)}.", *super().caveats()]

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        if not sample.text:
            raise InputError("the pipeline takes no empty text: leave it out")
        found = self.bundle.classify(sample.text, labels=_LABELS, **parameters)
        baked: dict[str, Any] = {"multi_label": bool(self.set_by_user.get("multi_label"))}
        if template := self.set_by_user.get("hypothesis_template"):
            (baked["hypothesis_template"],) = template
        expected = self._pipeline(sample.text, _LABELS, **baked | parameters)
        differences = list(differ("label", found.label, expected["labels"][0]))
        is_close = not differences
        for label, score in zip(expected["labels"], expected["scores"], strict=True):
            differences += scores_differ(found.scores[label], score)
        return differences, is_close
