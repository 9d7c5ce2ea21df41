"""`Script`: tokens that a search follows instead of choosing any, to learn how likely they are."""

from typing import NamedTuple

from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.functions import isin, minimum, take_along, where


class Script(NamedTuple):
    """The results that each text's sequences are to have, if the scalar `is_active` is true."""

    is_active: Array

    tokens: Array
    """[sequences_per_text, length]. Each row ends with an EOS, which is also its padding."""

    unscored: Array
    """A scalar: how many first tokens count as certain, as a forced BOS does."""

    def pick(self, logits: Array, indices: Array, steps: Array, eos: Array) -> tuple[Array, Array]:
        """Return the next token of the sequences `indices`, and its log-probability.

        `steps` [positions] counts the tokens before it. An EOS scores for all the `eos` tokens,
        since any of them would end the same text.
        """
        rows = self.tokens[indices % self.tokens.size(0)]
        tokens = take_along(rows, minimum(steps, rows.size(1) - 1)[:, None], axis=1)
        log_probs = op.LogSoftmax(logits)
        of_tokens, of_ending = take_along(log_probs, tokens, axis=1), log_probs[:, eos]
        scores = where(isin(tokens, eos), op.ReduceLogSumExp(of_ending, [1]), of_tokens)
        return tokens[:, 0], where(steps < self.unscored, 0.0, scores[:, 0])
