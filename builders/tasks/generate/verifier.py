"""Comparing a bundle's generated text, tokens and scores with transformers'."""

from collections.abc import Iterator, Mapping, Sequence

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import (
    Comparison,
    Sample,
    differ,
    is_quantized,
    scores_differ,
)
from onnxbake.builders.tasks.generate.lengths import leaves_room
from onnxbake.builders.tasks.generate.oracle import GenerationOracle
from onnxbake.bundle import Bundle
from onnxbake.errors import InputError
from onnxbake.outputs import Result
from onnxbake.tensors import as_list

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


class GenerationVerifier:
    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        self._bundle, self._oracle = bundle, GenerationOracle(checkpoint, bundle.metadata)
        defaults = bundle.metadata["defaults"]
        ids = {text: self._oracle.input_ids(text) for text in (*_PROMPTS, "Hello")}
        usable = [text for text, row in ids.items() if row and leaves_room(row, defaults)]
        self.samples: Sequence[Sample] = tuple(map(Sample, usable[: len(_PROMPTS)]))

    def cases(self) -> dict[str, dict[str, int]]:
        """The baked defaults, then greedy and beam search where the bundle lets a caller choose."""
        defaults, exposed = self._bundle.metadata["defaults"], set(self._bundle.parameters)
        sampling = defaults["do_sample"]
        cases: dict[str, dict[str, int]] = {"sampled" if sampling else "defaults": {}}
        plain = len(defaults["eos_token_id"]) == 1 and defaults["early_stopping"] != "never"
        beams_work = not defaults["stop"] and (plain or self._bundle.metadata["engine"] == "loop")
        options = {"greedy": 1} | ({"4 beams": 4} if beams_work else {})
        for name, beams in options.items():
            returns = min(defaults["num_return_sequences"], beams)
            wanted = {"do_sample": 0, "num_beams": beams, "num_return_sequences": returns}
            changes = {key: value for key, value in wanted.items() if value != defaults[key]}
            if changes and set(changes) <= exposed:
                cases[name] = changes
        return cases

    def caveats(self) -> list[str]:
        caveat = "Samples are random: for those, only the input ids and the decoding are compared."
        return self._oracle.caveats + ([caveat] if "sampled" in self.cases() else [])

    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]:
        """The bundle gets the texts in batches, and transformers gets each alone."""
        texts = [sample.text for sample in samples]
        for case, changes in self.cases().items():
            for start in range(0, len(texts), _BATCH):
                batch = texts[start : start + _BATCH]
                rows = self._run(batch, changes)
                for text, results in zip(batch, rows, strict=True):
                    yield self._compare(text, case, results, changes)

    def _run(self, texts: Sequence[str], changes: Mapping[str, int]) -> list[list[Result]]:
        try:
            return self._bundle.run(texts, cancellation=None, **changes)
        except InputError:  # Some exports take one text at a time.
            return [self._bundle.run(text, cancellation=None, **changes)[0] for text in texts]

    def _compare(
        self, text: str, case: str, results: list[Result], changes: Mapping[str, int]
    ) -> Comparison:
        oracle, quantized = self._oracle, is_quantized(self._bundle)
        ids, divergences = oracle.input_ids(text), list[str]()
        baked = {**self._bundle.metadata["defaults"], **changes}
        faults = [
            *differ("input_ids", results[0].input_ids, ids),
            *differ("do_sample", bool(baked["do_sample"]), oracle.samples(changes)),
        ]
        for result in results:  # Whatever the tokens, their decoding must be right.
            faults += differ("output", result.output, self._decoded(result, changes))
        if baked["do_sample"]:
            return Comparison(text, case, faults)
        expected = oracle.generate(ids, changes)
        faults += differ("num_return_sequences", len(results), len(expected))
        for result, other in zip(results, expected, strict=False):
            if result.output_ids != other.output_ids:
                divergences += differ("output", result.output, oracle.decode(other.output_ids))
                divergences += differ("output_ids", result.output_ids, other.output_ids)
            divergences += () if quantized else scores_differ(result.score, other.score)
        if not quantized:
            return Comparison(text, case, faults + divergences)
        # Beams leave the greedy path on purpose, so they count only if nothing else can.
        is_judged = baked["num_beams"] == 1 or self._only_beams()
        agreements = oracle.agreements(ids, results[0].output_ids, changes) if is_judged else []
        return Comparison(text, case, faults, divergences, agreements)

    def _decoded(self, result: Result, changes: Mapping[str, int]) -> str:
        """The text that a result should have: transformers' decoding, cut at the stop string."""
        text = self._oracle.decode(result.output_ids)
        if result.finish_reason != "stop":
            return text
        stops = as_list(self._oracle.settings(changes).get("stop_strings") or [])
        shown = [text.index(stop) for stop in map(str, stops) if stop in text]
        # Of a stop string with a special token in it, the text shows only a part.
        return text[: min(shown, default=len(result.output))]

    def _only_beams(self) -> bool:
        """Whether every case uses beams, so that there is no greedy result to judge."""
        baked = self._bundle.metadata["defaults"]["num_beams"]
        return all(changes.get("num_beams", baked) > 1 for changes in self.cases().values())
