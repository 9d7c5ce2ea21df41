"""Comparing a bundle with transformers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnxbake.builders.checkpoint import Checkpoint
from onnxbake.builders.reference import Reference
from onnxbake.builders.tokenizers import check
from onnxbake.builders.tokenizers.source import SourceTokenizer
from onnxbake.bundle import Bundle, Result

_PROMPTS = (
    "translate English to German: The library closes early on Fridays.",
    "summarize: The old bridge was closed in March after inspectors found cracks in two piers."
    " Repairs will take a year, and buses will use the ring road until then.",
    "What is the boiling point of water?",
    "Crème brûlée costs €7.50, doesn't it? 😀 明天见",
    "The <extra_id_0> walks in  <extra_id_1> park.\n",
    "",
)

_BATCH = 8


@dataclass(frozen=True)
class Comparison:
    text: str
    case: str
    differences: list[str]


def verifier_for(bundle: Bundle, model: str | None = None) -> "Verifier | TokenizerVerifier":
    """`model` replaces the source that the bundle names, such as a folder that has moved."""
    metadata = bundle.metadata
    source = (model, None) if model else (metadata["model"], metadata["revision"])
    kind = TokenizerVerifier if metadata["task"] == "tokenize" else Verifier
    return kind(bundle, Checkpoint.find(*source))


class TokenizerVerifier:
    sample_texts: Sequence[str] = check.TEXTS

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        self._bundle, self._source = bundle, SourceTokenizer.load(checkpoint)

    def cases(self) -> list[str]:
        return ["tokens"]

    def compare(self, texts: Sequence[str]) -> Iterator[Comparison]:
        for text in texts:
            found, expected = self._bundle.tokenize(text), self._source.encode(text)
            yield Comparison(text, "tokens", list(_differ("input_ids", found, expected)))


class Verifier:
    sample_texts: Sequence[str] = _PROMPTS

    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        self._bundle, self._reference = bundle, Reference(checkpoint, bundle.metadata["prefix"])

    def cases(self) -> dict[str, dict[str, int]]:
        """The baked defaults, then greedy and beam search where the bundle lets a caller choose."""
        defaults, exposed = self._bundle.metadata["defaults"], set(self._bundle.parameters)
        sampling = defaults["do_sample"]
        cases: dict[str, dict[str, int]] = {"sampled" if sampling else "defaults": {}}
        beams_work = not defaults["stop"] and len(defaults["eos_token_id"]) == 1
        options = {"greedy": 1} | ({"4 beams": 4} if beams_work else {})
        for name, beams in options.items():
            returns = min(defaults["num_return_sequences"], beams)
            wanted = {"do_sample": 0, "num_beams": beams, "num_return_sequences": returns}
            changes = {key: value for key, value in wanted.items() if value != defaults[key]}
            refused = beams > 1 and defaults["early_stopping"] == "never"
            if changes and set(changes) <= exposed and not refused:
                cases[name] = changes
        return cases

    def compare(self, texts: Sequence[str]) -> Iterator[Comparison]:
        """The bundle gets the texts in batches, and transformers gets each alone."""
        for case, changes in self.cases().items():
            settings = {**self._bundle.metadata["defaults"], **changes}
            for start in range(0, len(texts), _BATCH):
                batch = texts[start : start + _BATCH]
                rows = self._bundle.run(batch, cancellation=None, **changes)
                for text, results in zip(batch, rows, strict=True):
                    yield Comparison(text, case, list(self._differences(text, results, settings)))

    def _differences(
        self, text: str, results: list[Result], settings: Mapping[str, Any]
    ) -> Iterator[str]:
        ids = self._reference.input_ids(text, settings)
        yield from _differ("input_ids", results[0].input_ids, ids)
        if settings["do_sample"]:  # Samples cannot be compared, but their decoding can.
            for result in results:
                decoded = self._reference.decode(result.output_ids, settings)
                yield from _differ("output", result.output, decoded)
            return
        for result, expected in zip(results, self._reference.generate(ids, settings), strict=True):
            yield from _differ("output", result.output, expected.output)
            yield from _differ("output_ids", result.output_ids, expected.output_ids)
            if not math.isclose(result.score, expected.score, rel_tol=1e-3, abs_tol=1e-4):
                yield from _differ("scores", result.score, expected.score)


def _differ(name: str, found: object, expected: object) -> Iterator[str]:
    if found != expected:
        yield f"{name}\n    bundle:       {found!r}\n    transformers: {expected!r}"
