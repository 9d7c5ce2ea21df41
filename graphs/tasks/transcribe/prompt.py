"""The decoder's prompt, which names the spoken language, the task, and whether to give times.

A multilingual model reads `<|startoftranscript|> <|de|> <|transcribe|> <|notimestamps|>`, and an
English one only the first and the last of those. The last is left out to have timestamps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from onnxbake.graphs.arguments import Arguments
from onnxbake.graphs.core.array import INT64, Array, constant
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, pad, scalar, table, where
from onnxbake.graphs.text import utf8

UNKNOWN = -1
"""In the place of a language's number, until it has been detected."""


@dataclass(frozen=True, kw_only=True)
class SpecialTokens:
    """The ids of Whisper's special tokens."""

    start: int
    end: int
    """Every lower id is a piece of text."""

    no_timestamps: int
    languages: Mapping[str, int]
    """By code, such as "de". A language's *number* is its place here. An English model has none."""

    tasks: Sequence[int]
    """`<|transcribe|>` and `<|translate|>`, if there are languages."""

    @property
    def no_speech(self) -> int:
        return self.no_timestamps - 1

    @property
    def first_timestamp(self) -> int:
        """`<|0.00|>`. Each higher id stands for one more position of the encoder."""
        return self.no_timestamps + 1

    @property
    def codes(self) -> list[str]:
        return list(self.languages) or ["en"]


class Prompt:
    """The prompt of one call. `names` gives the code for each way to name a language."""

    def __init__(
        self, tokens: SpecialTokens, names: Mapping[str, str], arguments: Arguments, timed: Array
    ) -> None:
        self._tokens, self._translates, self._timed = tokens, arguments.single("translate"), timed
        given = arguments.strings("language")
        number = cond(
            given.size() > 0, lambda: self._number_of(given, names), lambda: scalar(UNKNOWN)
        )
        if not tokens.languages:
            message = "translate must be 0, as this model knows only English"
            number = require(number, self._translates == 0, message)
        self.given_language = number
        """The number of the language that the caller or the bake gave, or `UNKNOWN`."""

    def detected_language(self, logits: Array) -> Array:
        """Return the number of the likeliest language, by the `logits` [vocab] after the start."""
        ids = list(self._tokens.languages.values())
        return logits[table(ids)].argmax(0) if ids else scalar(0)

    def ids(self, language: Array) -> Array:
        """Return the prompt [1, length] for the language of this number."""
        tokens = self._tokens
        parts = [table([tokens.start])]
        if tokens.languages:
            parts.append(table(list(tokens.languages.values()))[language][None])
            parts.append(table(tokens.tasks)[self._translates][None])
        parts.append(table([tokens.no_timestamps])[: where(self._timed, 0, 1)])
        return concat(parts)[None]

    def code(self, language: Array) -> Array:
        """Return the code as padded UTF-8 [1, width]. That of `UNKNOWN` is empty."""
        return constant(utf8.as_rows([*self._tokens.codes, ""]))[language][None]

    def _number_of(self, given: Array, names: Mapping[str, str]) -> Array:
        """Find the one row of `given` among the `names`, in either case."""
        known = utf8.as_rows(list(names))
        width = known.shape[1] + 1  # A longer name then differs from each in its last byte.
        name = pad(given[0].astype(INT64), 0, width, utf8.PADDING)[:width]
        name = where((name >= ord("A")) & (name <= ord("Z")), name + (ord("a") - ord("A")), name)
        matches = (pad(constant(known).astype(INT64), 0, 1, utf8.PADDING) == name).all(1)
        numbers = table([self._tokens.codes.index(code) for code in names.values()])
        message = "language must be en, as this model knows only English"
        if self._tokens.languages:
            message = "language must be one of the model's, by its code or name, as in de or german"
        return require(numbers[matches.astype(INT64).argmax(0)], matches.any(), message)
