"""Comparing answers, their offsets and their scores."""

from collections.abc import Iterator, Sequence

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.answer.oracle import AnswerOracle
from onnxbake.builders.tasks.comparison import (
    Comparison,
    Sample,
    differ,
    is_quantized,
    scores_differ,
)
from onnxbake.bundle import Bundle
from onnxbake.calling.outputs import Answer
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


class AnswerVerifier:
    samples: Sequence[Sample] = _SAMPLES

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        self._bundle = bundle
        is_whole = bundle.metadata.get("whole_characters", False)
        self._oracle = AnswerOracle(checkpoint, bundle.metadata.get("source_lang"), is_whole)
        self._set_by_user = {
            name: value
            for name, value in bundle.metadata["defaults"].items()
            if value != PARAMETERS[name].default
        }

    def cases(self) -> dict[str, dict[str, int]]:
        cases: dict[str, dict[str, int]] = {"defaults": {}}
        if _SWITCH in self._bundle.parameters:
            other = 1 - self._bundle.metadata["defaults"][_SWITCH]
            cases[f"{_SWITCH}={other}"] = {_SWITCH: other}
        return cases

    def caveats(self) -> list[str]:
        caveat = (
            "This transformers has no question-answering pipeline, so onnxbake applied the"
            " pipeline's rules to its tokens and logits. For the pipeline itself, install"
            " transformers 4.57."
        )
        return self._oracle.caveats + ([] if self._oracle.has_pipeline else [caveat])

    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]:
        for case, changes in self.cases().items():
            settings = self._set_by_user | changes
            for question, context in samples:
                found = self._bundle.answer(question, context, cancellation=None, **changes)
                expected = self._oracle.answer(question, context, **settings)
                divergences = list(_differences(found, expected))
                if is_quantized(self._bundle):
                    yield Comparison(question, case, [], divergences, [not divergences])
                else:
                    scores = scores_differ(found.score, expected.score)
                    yield Comparison(question, case, [*divergences, *scores])


def _differences(found: Answer, expected: Answer) -> Iterator[str]:
    for name in ("answer", "start", "end"):
        yield from differ(name, getattr(found, name), getattr(expected, name))
