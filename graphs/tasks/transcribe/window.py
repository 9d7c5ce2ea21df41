"""Searches for the tokens of one window of speech."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import FLOAT, Array, op
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, full, minimum, scalar, table, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.model import LogitsNeeded, Model, Rows
from onnxbake.graphs.parameters import Value
from onnxbake.graphs.search.engine import Engine, Search
from onnxbake.graphs.search.plan import Plan
from onnxbake.graphs.search.sampling import sampling_keys
from onnxbake.graphs.search.settings import FixedSettings, Settings
from onnxbake.graphs.tasks.transcribe.prompt import UNKNOWN, Prompt, SpecialTokens
from onnxbake.graphs.tasks.transcribe.silence import Window
from onnxbake.graphs.tasks.transcribe.timestamps import Openings, TimestampRules
from onnxbake.graphs.tokenizer.protocol import Tokenizer

_LIKELY_LANGUAGES = 8
"""How many of the logits after the start token are to be exact."""


@dataclass(frozen=True, kw_only=True)
class Transcription:
    """The parts that a bundle for transcription is made of."""

    model: Model
    window_frames: int
    bins: int
    """The model reads so many frames at a time, each of so many features."""

    tokenizer: Tokenizer
    engine: Engine
    tokens: SpecialTokens
    language_names: Mapping[str, str]
    """The code for each way to name one of the model's languages, in lower case."""

    defaults: Mapping[str, Value]
    fixed: FixedSettings
    openings: Openings


class Heard(NamedTuple):
    """What a window holds."""

    tokens: Array
    """A vector, without EOS. It is empty if the model finds no speech."""

    language: Array
    """The language's number. A window without speech does not settle it."""

    has_ended: Array
    """False if the length limit has cut the tokens short."""


class Listener(NamedTuple):
    """Has what is the same for all the windows of a call."""

    parts: Transcription
    arguments: Arguments
    settings: Settings
    prompt: Prompt
    timed: Array

    @scope("window")
    def hear(self, window: Window, known_language: Array) -> Heard:
        """The model first reads the start token alone. Its logits tell the language, if any."""
        model, special = self.parts.model, self.parts.tokens
        source = window.features[None]
        only_row = Rows(table([0]), scalar(1), scalar(1))
        logits, state = model.forward(table([[special.start]]), model.start(source), only_row)
        opening = logits(LogitsNeeded(table([_LIKELY_LANGUAGES]), scalar(True)))[0]
        detected = self.prompt.detected_language(opening)
        language = where(known_language == UNKNOWN, detected, known_language)

        prompt = self.prompt.ids(language)
        search = Search(
            model=model,
            input_ids=prompt,
            source=source,
            initial_state=state,
            settings=self.settings,
            plan=self._plan(prompt),
            sampling_keys=self._sampling_keys(prompt, window.seek),
            stops=None,
            max_steps=None,
            constraint=None,
            first_grammar_state=scalar(0),
            rules=TimestampRules(
                special, self.parts.openings, model.vocab_size, prompt.size(1), self.timed
            ),
            reads_history=True,
            scores_picks=True,
        )
        with scope("search"):
            result = self.parts.engine.run(search)
        tokens = result.tokens[0, 0]
        tokens = tokens[tokens >= 0]
        is_empty = self._has_no_speech(opening, result.scores[0, 0], tokens.size())
        has_ended = tokens[-1] == special.end
        return Heard(
            tokens[: where(is_empty, 0, tokens.size() - has_ended.astype(tokens.dtype))],
            where(is_empty, known_language, language),
            has_ended | is_empty,
        )

    def _plan(self, prompt: Array) -> Plan:
        assert self.parts.model.max_positions is not None
        room = self.parts.model.max_positions - prompt.size(1)
        most = minimum(self.arguments.single("max_new_tokens"), room)
        return Plan(prompt, most[None], table([0]))

    def _sampling_keys(self, prompt: Array, seek: Array) -> Array:
        """Each window draws other numbers."""
        return cond(
            self.settings.sampling,
            lambda: sampling_keys(concat([prompt, seek.reshape(1, 1)], axis=1), self.settings),
            lambda: full([self.settings.sequences_per_text], 0),
        )

    def _has_no_speech(self, opening: Array, score: Array, count: Array) -> Array:
        """Whisper's own test: `<|nospeech|>` was likely, and the `count` tokens were not."""
        settings, length = self.settings, count.astype(FLOAT)
        total = where(settings.num_beams > 1, score * length**settings.length_penalty, score)
        is_unsure = total / length < self.arguments.single("logprob_threshold")
        no_speech = op.Softmax(opening)[self.parts.tokens.no_speech]
        return is_unsure & (no_speech > self.arguments.single("no_speech_threshold"))
