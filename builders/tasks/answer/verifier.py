"""Comparing answers, their offsets and their scores."""

from collections.abc import Sequence
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.answer.oracle import AnswerOracle
from onnxbake.builders.tasks.comparison import Sample, differ, scores_differ
from onnxbake.builders.tasks.encode.verifier import EncoderVerifier
from onnxbake.bundle import Bundle
from onnxbake.graphs.tasks.answer.parameters import PARAMETERS

_BRIDGE = (
    "The old bridge was closed in March after inspectors found cracks in two piers. Repairs will"
    " take a year, and buses will use the ring road until then. "
)
_CAFE = "😀 At Café Zoë in Kraków, a crème brûlée costs €7.50. 明天见! The owner is Łucja Żak."
_SAMPLES = (
    Sample("When was the bridge closed?", _BRIDGE),
    Sample("Who painted the town hall?", _BRIDGE),
    Sample("What does a crème brûlée cost?", _CAFE),
    Sample("Who owns the café?", _BRIDGE * 14 + _CAFE),
)
_SWITCH = "handle_impossible_answer"


class AnswerVerifier(EncoderVerifier):
    samples: Sequence[Sample] = _SAMPLES
    closeness = "its answer has the same offsets"

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        super().__init__(bundle)
        self._oracle = AnswerOracle(checkpoint, bundle.metadata["source_lang"])
        self._changed_defaults = {
            name: value
            for name, value in bundle.metadata["defaults"].items()
            if value != PARAMETERS[name].default
        }

    def cases(self) -> dict[str, dict[str, int]]:
        cases: dict[str, dict[str, int]] = {"defaults": {}}
        if _SWITCH in self.bundle.parameters:
            other = 1 - self.bundle.metadata["defaults"][_SWITCH]
            cases[f"{_SWITCH}={other}"] = {_SWITCH: other}
        return cases

    def caveats(self) -> list[str]:
        caveat = (
            "This transformers has no question-answering pipeline, so onnxbake applied the"
            " pipeline's rules to its tokens and logits. For the pipeline itself, install"
            " transformers 4.57."
        )
        own = [] if self._oracle.has_pipeline else [caveat]
        return [*super().caveats(), *self._oracle.caveats, *own]

    def differences(self, sample: Sample, **parameters: Any) -> tuple[list[str], bool]:
        found = self.bundle.answer(*sample, **parameters)
        expected = self._oracle.answer(*sample, **(self._changed_defaults | parameters))
        differences: list[str] = []
        for name in ("answer", "start", "end"):
            differences += differ(name, getattr(found, name), getattr(expected, name))
        return [*differences, *scores_differ(found.score, expected.score)], not differences
