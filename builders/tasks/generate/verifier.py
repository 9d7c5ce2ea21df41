"""Comparing a bundle's generated text, tokens and scores with transformers'."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from onnxbake.builders.checkpoint.folder import Checkpoint
from onnxbake.builders.tasks.comparison import (
    Comparison,
    Sample,
    Verifier,
    differ,
    is_quantized,
    scores_differ,
)
from onnxbake.builders.tasks.generate.lengths import leaves_room
from onnxbake.builders.tasks.generate.oracle import GenerationOracle, parted_reasoning
from onnxbake.builders.tokenizers.chat.source import Messages
from onnxbake.bundle import Bundle
from onnxbake.calling.outputs import Result
from onnxbake.errors import IncompleteAnswerError, InputError, TruncationWarning
from onnxbake.graphs.parameters import DEFAULT_NEW_TOKENS
from onnxbake.graphs.tasks.generate.chat.parts import ID_DIGITS, ID_START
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

_STREAMED, _SECOND_TURN, _WITH_TOOLS = "streamed", "second turn", "with tools"
_OPENING = "Hello"
"""The first message of the conversation in which a text is the second turn."""

_SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOL = {"name": "weather", "description": "Says if it rains.", "parameters": _SCHEMA}
_CALL = {"name": "weather", "arguments": {"city": "Köln"}}
_FIRST_ID = f"{ID_START}{1:0{ID_DIGITS}}"
_BEFORE_RESULT: Messages = [
    {"role": "user", "content": _OPENING},
    {"role": "assistant", "content": "", "tool_calls": [{"id": _FIRST_ID, "function": _CALL}]},
]
"""The conversation in which a text is the result of a call."""


class GenerationVerifier(Verifier):
    def __init__(self, bundle: Bundle, checkpoint: Checkpoint) -> None:
        self._bundle, self._oracle = bundle, GenerationOracle(checkpoint, bundle.metadata)
        defaults = bundle.metadata["defaults"]
        ids = {text: self._oracle.input_ids(text) for text in (*_PROMPTS, "Hello")}
        usable = [text for text, row in ids.items() if row and leaves_room(row, defaults)]
        self.samples: Sequence[Sample] = tuple(map(Sample, usable[: len(_PROMPTS)]))
        self._left_out: list[str] = []
        self._unconstrained: dict[str, Any] = {}
        if bundle.metadata.get("has_default_grammar"):
            self._unconstrained["grammar"] = []
            self._left_out.append("The baked grammar was lifted, as transformers has none.")

    def cases(self) -> dict[str, dict[str, int]]:
        """The baked defaults, then greedy and beam search where the bundle lets a caller choose.

        A stream, a conversation and a prompt with tools are compared too, if the bundle has those
        features. Reasoning would make the default length take long, so that is lowered.
        """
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
        changes, features = cases.get("greedy", {}), self._bundle.metadata["features"]
        if {**defaults, **changes}["num_return_sequences"] == 1:
            by_feature = {"stream": _STREAMED, "messages": _SECOND_TURN, "tools": _WITH_TOOLS}
            cases |= {name: changes for feature, name in by_feature.items() if feature in features}
        if parted_reasoning(self._bundle.metadata) and "max_new_tokens" in exposed:
            limit = {"max_new_tokens": defaults.get("max_new_tokens", DEFAULT_NEW_TOKENS)}
            return {name: changes | limit for name, changes in cases.items()}
        return cases

    def caveats(self) -> list[str]:
        by_case = {
            "sampled": "Samples are random: for those, only the input ids and the decoding"
            " are compared.",
            _WITH_TOOLS: "transformers does not constrain a call: with tools, only the input ids"
            " are compared.",
        }
        caveats = [caveat for case, caveat in by_case.items() if case in self.cases()]
        return self._oracle.caveats + self._left_out + caveats

    def compare(self, samples: Sequence[Sample]) -> Iterator[Comparison]:
        """The bundle gets the texts in batches, and transformers gets each alone."""
        texts = [sample.text for sample in samples]
        one_by_one = {
            _STREAMED: self._compare_streamed,
            _SECOND_TURN: self._compare_second_turn,
            _WITH_TOOLS: self._compare_with_tools,
        }
        for case, changes in self.cases().items():
            if case in one_by_one:
                with warnings.catch_warnings(action="ignore", category=TruncationWarning):
                    comparisons = [one_by_one[case](text, changes) for text in texts]
                yield from filter(None, comparisons)
                continue
            for start in range(0, len(texts), _BATCH):
                batch = texts[start : start + _BATCH]
                rows = self._run(batch, changes)
                for text, results in zip(batch, rows, strict=True):
                    yield self._compare(text, case, self._oracle.input_ids(text), results, changes)

    def _compare_streamed(self, text: str, changes: Mapping[str, int]) -> Comparison:
        stream = self._bundle.stream(
            text, cancellation=None, chunk_tokens=1, **changes, **self._unconstrained
        )
        joined = "".join(stream)
        result = replace(stream.result, output=joined)
        return self._compare(text, _STREAMED, self._oracle.input_ids(text), [result], changes)

    def _compare_second_turn(self, text: str, changes: Mapping[str, int]) -> Comparison | None:
        """Returns None, and adds a caveat, if the bundle cannot read that conversation whole."""
        talk = self._bundle.conversation(None, **changes, **self._unconstrained)
        brief = {"max_new_tokens": 8} if "max_new_tokens" in self._bundle.parameters else {}
        left_out = f"{text[:40]!r} was not compared as a {_SECOND_TURN}"
        try:
            answer = talk.send(_OPENING, cancellation=None, **brief)
            talk.send(text)
        except InputError as error:
            self._left_out.append(f"{left_out} ({error}).")
            return None
        assert talk.last_result is not None
        if talk.last_result.truncated:
            self._left_out.append(f"{left_out}, as the conversation was truncated.")
            return None
        turns = ("user", _OPENING), ("assistant", answer), ("user", text)
        ids = self._oracle.conversation_ids([{"role": r, "content": it} for r, it in turns])
        return self._compare(text, _SECOND_TURN, ids, [talk.last_result], changes)

    def _compare_with_tools(self, text: str, changes: Mapping[str, int]) -> Comparison | None:
        """The text is the result of a call. As for a second turn, it may have to be left out."""
        tools = [{"type": "function", "function": _TOOL}]
        messages = [*_BEFORE_RESULT, {"role": "tool", "content": text, "tool_call_id": _FIRST_ID}]
        brief = {"max_new_tokens": 1} if "max_new_tokens" in self._bundle.parameters else {}
        parameters = {**changes, **brief, **self._unconstrained, "tools": tools}
        left_out = f"{text[:40]!r} was not compared {_WITH_TOOLS}"
        try:
            result: Result = self._bundle.respond(messages, **parameters)
        except IncompleteAnswerError as error:
            ((result,),) = error.results
        except InputError as error:
            self._left_out.append(f"{left_out} ({error}).")
            return None
        if result.truncated:
            self._left_out.append(f"{left_out}, as the conversation was truncated.")
            return None
        ids = self._oracle.conversation_ids(messages, tools)
        return Comparison(text, _WITH_TOOLS, [*differ("input_ids", result.input_ids, ids)])

    def _run(self, texts: Sequence[str], changes: Mapping[str, int]) -> list[list[Result]]:
        parameters = {**changes, **self._unconstrained}
        try:
            return self._bundle.run(texts, **parameters)
        except InputError:  # Some exports take one text at a time.
            return [self._bundle.run(text, **parameters)[0] for text in texts]

    def _compare(
        self,
        text: str,
        case: str,
        ids: list[int],
        results: list[Result],
        changes: Mapping[str, int],
    ) -> Comparison:
        """`ids` are what the model should have read."""
        oracle, quantized = self._oracle, is_quantized(self._bundle)
        divergences = list[str]()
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
                divergences += differ("output", result.output, oracle.answer(ids, other.output_ids))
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
        text = self._oracle.answer(result.input_ids, result.output_ids)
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
