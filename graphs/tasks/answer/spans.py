"""Runs the model on the windows of each context, and lists the spans that it finds likeliest."""

from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs import limits
from onnxbake.graphs.core.array import INT64, Array, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, top_k, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import Linear
from onnxbake.graphs.tasks.answer.pairs import Pairs
from onnxbake.graphs.tasks.encode.reader import Reader, flattened
from onnxbake.graphs.tasks.encode.windows import Windowing, Windows, token_ranges
from onnxbake.graphs.tokenizer.compiler import PostProcessed

_SPANS_PER_WINDOW = 12
"""The pipeline takes 2 * top_k + 10 spans from each window, and our top_k is 1."""

_WINDOW_GROUP = 512
"""This many windows get their questions and special tokens at a time, which bounds the memory."""

_MASKED = -10000.0


class AnswerSpans(NamedTuple):
    """Possible answers, as vectors. They are in window order, and a window's best comes first."""

    rows: Array
    starts: Array
    ends: Array
    """In code points of the row's context."""

    scores: Array


@dataclass(frozen=True)
class SpanFinder:
    """An encoder whose `head` gives each token the logits that an answer starts and ends there."""

    reader: Reader
    head: Linear
    windowing: Windowing
    cls_id: int | None

    @property
    def room(self) -> int:
        """The tokens that a question and a window of its context may have together."""
        return self.windowing.length - self.reader.tokenizer.pair_special_count()

    @property
    def longest_question(self) -> int:
        """The most tokens in a question that still lets each window advance past the last."""
        return self.room - self.windowing.overlap - 1

    @scope("windows")
    def windows(self, pairs: Pairs) -> Windows:
        lengths, room = pairs.context_lengths, self.room - pairs.question_lengths  # [rows]
        fits = (pairs.question_lengths <= self.longest_question) | (lengths <= room)
        message = (
            f"question must have at most {self.longest_question} tokens, or fit with its whole"
            f" context into {self.room}: shorten it"
        )
        counts = self.windowing.counts(lengths, require(room, fits.all(), message))
        message = (
            f"the contexts must fit into {limits.WINDOWS} windows of {self.windowing.length} tokens"
            " in all: split the batch, or shorten the questions or the contexts"
        )
        counts = require(counts, counts.sum() <= limits.WINDOWS, message)
        return self.windowing.windows(counts, lengths, room)

    @scope("spans")
    def spans(
        self, pairs: Pairs, windows: Windows, max_answer_length: Array
    ) -> tuple[AnswerSpans, Array]:
        """Return the best spans of all windows, and each window's score for having no answer."""
        tokens, lengths = self._with_questions(pairs, windows)
        sequences = self.reader.sequences(tokens.ids, tokens.type_ids, lengths)
        logits = self.reader.runner.scored(sequences, [self.head], 2)
        # Only the context's tokens and CLS, which stands for no answer, can start or end one.
        is_allowed = tokens.texts == 1  # Text 0 is the question, and text 1 the context.
        if self.cls_id is not None:
            is_allowed = is_allowed | (tokens.ids == self.cls_id)
        logits = where(is_allowed, logits.transpose(1, 0), _MASKED)  # [2, tokens]
        starts, stops = lengths.cumsum(exclusive=True), lengths.cumsum()

        def read_window(numbers: slice) -> list[Array]:
            its_tokens = slice(starts[numbers.start], stops[numbers.start])
            window = PostProcessed(*(column[its_tokens] for column in tokens))
            probabilities = op.Softmax(logits[:, its_tokens])
            start, end = probabilities[0], probabilities[1]
            first, last, scores = _best_spans(start, end, window.texts == 1, max_answer_length)
            rows = full([scores.size()], windows.rows[numbers.start])
            return [start[:1] * end[:1], rows, *_whole_words(window, first, last), scores]

        empty = [full([0], zero) for zero in (0.0, 0, 0, 0, 0.0)]
        no_answer, *candidates = in_groups(lengths.size(), 1, read_window, empty)
        return AnswerSpans(*candidates), no_answer

    def _with_questions(self, pairs: Pairs, windows: Windows) -> tuple[PostProcessed, Array]:
        """Return what the model reads for each window, end to end, and the length of each."""

        def join(numbers: slice) -> list[Array]:
            rows, starts, lengths = (column[numbers] for column in windows)
            first, question_lengths = pairs.context_starts()[rows], pairs.question_lengths[rows]
            questions = token_ranges(pairs.tokens, first - question_lengths, question_lengths)
            contexts = token_ranges(pairs.tokens, first + starts, lengths)
            both = self.reader.tokenizer.apply_template(questions, contexts)
            return flattened(both, both[2:])

        empty = [full([0], 0)] * (len(PostProcessed._fields) + 1)
        ids, type_ids, lengths, *more = in_groups(windows.rows.size(), _WINDOW_GROUP, join, empty)
        return PostProcessed(ids, type_ids, *more), lengths


def _best_spans(
    start: Array, end: Array, in_context: Array, max_answer_length: Array
) -> tuple[Array, Array, Array]:
    """Return the first and last token of the best spans, and their scores, best first."""
    length = start.size()
    extent = arange(length) - arange(length)[:, None]  # [first, last]
    allowed = in_context[:, None] & in_context & (extent >= 0) & (extent < max_answer_length)
    scores = where(allowed, start[:, None] * end, -1.0).reshape(-1)
    scores, spans = top_k(scores, minimum(length * length, _SPANS_PER_WINDOW))
    spans = spans[scores >= 0.0]
    return spans // length, spans % length, scores[scores >= 0.0]


def _whole_words(tokens: PostProcessed, first: Array, last: Array) -> tuple[Array, Array]:
    """Return each span's offsets, widened to whole words as far as the window has them."""
    words = where(tokens.texts == 1, tokens.words, -1)
    in_first_word = (words == words[first][:, None]).astype(INT64)  # [spans, length]
    in_last_word = (words == words[last][:, None]).astype(INT64)
    starts = tokens.starts[(in_first_word.cumsum(1) == 0).sum(1)]
    ends = tokens.ends[(in_last_word * arange(words.size())).max(1)]
    return starts, maximum(ends, starts)
