"""Running the model on each window, and listing the spans that it finds likeliest."""

from dataclasses import dataclass
from typing import NamedTuple

from onnxbake.graphs.core.array import INT64, Array, op
from onnxbake.graphs.core.control import in_groups
from onnxbake.graphs.core.functions import arange, full, maximum, minimum, top_k, where
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.description.transformer import SpanModel
from onnxbake.graphs.layers.standard import Layers
from onnxbake.graphs.models.transformer.stack import Runner
from onnxbake.graphs.tasks.answer.pairs import Pairs
from onnxbake.graphs.tasks.answer.windows import Windows
from onnxbake.graphs.tokenizer.compiler import GraphTokenizer, Templated

CANDIDATES = 12
"""From each window. The pipeline takes 2 * top_k + 10."""

_MASKED = -10000.0


class Candidates(NamedTuple):
    """All are [candidates]: window after window, and the likeliest of each first."""

    rows: Array
    starts: Array
    ends: Array
    """In code points of the row's context."""

    scores: Array


@dataclass(frozen=True)
class Reader:
    model: SpanModel
    layers: Layers
    tokenizer: GraphTokenizer
    cls_id: int | None
    reads_token_types: bool

    def __call__(self, pairs: Pairs, windows: Windows, longest: Array) -> tuple[Candidates, Array]:
        """Also returns each window's score for having no answer.

        One window runs at a time. So none is padded, and its batch cannot change a single bit.
        """

        def read(numbers: slice) -> list[Array]:
            window = Windows(*(column[numbers.start] for column in windows))
            question = pairs.take(window.question_starts, window.question_stops)
            both = self.tokenizer.apply_template(question, pairs.take(window.starts, window.stops))
            tokens = Templated(*(column[0] for column in both))  # [length]
            start, end = self._probabilities(tokens)
            first, last, scores = _likeliest(start, end, tokens.texts == 1, longest)
            rows = full([scores.size()], window.rows)
            return [start[:1] * end[:1], rows, *_whole_words(tokens, first, last), scores]

        nothing = [full([0], zero) for zero in (0.0, 0, 0, 0, 0.0)]
        none, *candidates = in_groups(windows.rows.size(), 1, read, nothing)
        return Candidates(*candidates), none

    @scope("model")
    def _probabilities(self, tokens: Templated) -> tuple[Array, Array]:
        """Of the answer starting, and ending, at each token. CLS stands for no answer."""
        types = tokens.type_ids if self.reads_token_types else tokens.type_ids * 0
        hidden = Runner(self.model.encoder, self.layers).encode(tokens.ids[None], types[None])
        logits = self.layers.linear(hidden, self.model.head)[0].transpose(1, 0)  # [2, length]
        counts = tokens.texts == 1
        if self.cls_id is not None:
            counts = counts | (tokens.ids == self.cls_id)
        probabilities = op.Softmax(where(counts, logits, _MASKED))
        return probabilities[0], probabilities[1]


def _likeliest(
    start: Array, end: Array, in_context: Array, longest: Array
) -> tuple[Array, Array, Array]:
    """The first and the last token of the best spans, and their scores."""
    length = start.size()
    extent = arange(length) - arange(length)[:, None]  # [first, last]
    allowed = in_context[:, None] & in_context & (extent >= 0) & (extent < longest)
    scores = where(allowed, start[:, None] * end, -1.0).reshape(-1)
    scores, spans = top_k(scores, minimum(length * length, CANDIDATES))
    spans = spans[scores >= 0.0]
    return spans // length, spans % length, scores[scores >= 0.0]


def _whole_words(tokens: Templated, first: Array, last: Array) -> tuple[Array, Array]:
    """The offsets of each span, widened to whole words as far as the window has them."""
    words = where(tokens.texts == 1, tokens.words, -1)
    opening = (words == words[first][:, None]).astype(INT64)  # [spans, length]
    closing = (words == words[last][:, None]).astype(INT64)
    starts = tokens.starts[(opening.cumsum(1) == 0).sum(1)]
    ends = tokens.ends[(closing * arange(words.size())).max(1)]
    return starts, maximum(ends, starts)
