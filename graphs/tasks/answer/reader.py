"""Runs the model on each window, and lists the spans that it finds likeliest."""

from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs.core.array import INT64, Array, op
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, top_k, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.encoder import SpanModel
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.models.transformer.stack import StackRunner
from onnxbake.graphs.tasks.answer.pairs import Pairs
from onnxbake.graphs.tasks.answer.windows import Windows
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer, PostProcessed

_SPANS_PER_WINDOW = 12
"""The pipeline takes 2 * top_k + 10 spans from each window, and our top_k is 1."""

_MASKED = -10000.0


class Candidates(NamedTuple):
    """Possible answers, as vectors. They are in window order, and a window's best comes first."""

    rows: Array
    starts: Array
    ends: Array
    """In code points of the row's context."""

    scores: Array


@dataclass(frozen=True)
class Reader:
    """A model that predicts where an answer starts and ends, with its tokenizer."""

    model: SpanModel
    layers: Layers
    tokenizer: GraphTokenizer
    cls_id: int | None
    reads_token_types: bool

    def __call__(
        self, pairs: Pairs, windows: Windows, max_answer_length: Array
    ) -> tuple[Candidates, Array]:
        """Return the best spans of all windows, and each window's score for having no answer.

        The model runs on one window at a time. So no window is padded, and the rest of the batch
        cannot change a single bit of its result.
        """

        def read(numbers: slice) -> list[Array]:
            window = Windows(*(column[numbers.start] for column in windows))
            question = pairs.take(window.question_starts, window.question_stops)
            both = self.tokenizer.apply_template(question, pairs.take(window.starts, window.stops))
            tokens = PostProcessed(*(column[0] for column in both))  # [length]
            start, end = self._probabilities(tokens)
            first, last, scores = _best_spans(start, end, tokens.texts == 1, max_answer_length)
            rows = full([scores.size()], window.rows)
            return [start[:1] * end[:1], rows, *_whole_words(tokens, first, last), scores]

        no_windows = [full([0], zero) for zero in (0.0, 0, 0, 0, 0.0)]
        no_answer, *candidates = in_groups(windows.rows.size(), 1, read, no_windows)
        return Candidates(*candidates), no_answer

    @scope("model")
    def _probabilities(self, tokens: PostProcessed) -> tuple[Array, Array]:
        """Return the probabilities [length] that the answer starts, and ends, at each token.

        Only the context's tokens and CLS, which stands for no answer, can have any.
        """
        types = tokens.type_ids if self.reads_token_types else tokens.type_ids * 0
        runner = StackRunner(self.model.encoder.stack, self.layers)
        hidden = runner.encode(tokens.ids[None], types[None])
        logits = self.layers.linear(hidden, self.model.head)[0].transpose(1, 0)  # [2, length]
        is_allowed = tokens.texts == 1  # Text 0 is the question, and text 1 the context.
        if self.cls_id is not None:
            is_allowed = is_allowed | (tokens.ids == self.cls_id)
        probabilities = op.Softmax(where(is_allowed, logits, _MASKED))
        return probabilities[0], probabilities[1]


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
