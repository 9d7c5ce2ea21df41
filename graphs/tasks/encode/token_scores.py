"""Runs an encoder for the scores of all labels, where `EncoderRunner.labelled` keeps the best."""

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import full
from onnxbake.graphs.description.encoder import Head
from onnxbake.graphs.models.encoder.head import apply_head
from onnxbake.graphs.models.encoder.packs import EncoderRunner, Sequences


class TokenScorer(EncoderRunner):
    def scored(self, sequences: Sequences, head: Head, label_count: int) -> Array:
        """Return the score of each label for each token, [tokens, labels]."""
        (scores,) = self._in_packs(
            sequences,
            sequences.ids.size(),
            lambda pack: [pack.tokens, apply_head(pack.hidden, head, self.layers)[0]],
            [full([0, label_count], 0.0)],
        )
        return scores
