"""Gives each word one label from those of its tokens, as the pipeline's `aggregate_words` does."""

from onnxbake.graphs.core.array import FLOAT, Array
from onnxbake.graphs.core.functions import (
    arange,
    following,
    full,
    nonzero,
    previous,
    scatter,
    where,
)
from onnxbake.graphs.tasks.encode.entity_groups import Labelled
from onnxbake.graphs.tokenizer.segments import Segments


class Words:
    """The tokens of each window, in runs that share a word of `segments`."""

    def __init__(self, tokens: Labelled, segments: Segments) -> None:
        begins = segments.start_of(tokens.starts) >= previous(tokens.ends, 0)
        begins = begins | (tokens.windows != previous(tokens.windows, -1))
        self._tokens = tokens
        self._word_of_token = begins.cumsum() - 1
        self._firsts = nonzero(begins)
        self._stops = following(self._firsts, begins.size())

    def by_first(self) -> Labelled:
        """Return the words, each with the label and the score of its first token."""
        tokens = self._tokens
        return tokens.take(self._firsts)._replace(ends=tokens.ends[self._stops - 1])

    def by_max(self) -> Labelled:
        """Return the words, each with the label and the score of its surest token."""
        labels, scores, word = self._tokens.labels, self._tokens.scores, self._word_of_token
        best = scatter(scores[self._firsts], word, scores, reduction="max")
        last = self._stops - 1
        candidates = where(scores == best[word], arange(word.size()), last[word])
        surest = scatter(last, word, candidates, reduction="min")
        return self.by_first()._replace(labels=labels[surest], scores=best)

    def by_average(self, probabilities: Array) -> Labelled:
        """Return the words, each with the best of its mean `probabilities` [tokens, labels]."""
        count, width = self._firsts.size(), probabilities.size(1)
        rows = self._word_of_token[:, None].expand(1, width)
        sums = scatter(full([count, width], 0.0), rows, probabilities, reduction="add")
        means = sums / (self._stops - self._firsts).astype(FLOAT)[:, None]
        return self.by_first()._replace(labels=means.argmax(1), scores=means.max(1))
