"""The loop engine carries any state that a model declares, and contrib refuses what it cannot."""

from dataclasses import dataclass
from unittest import mock

import pytest

import onnxbake
from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, where
from onnxbake.graphs.models.transformer.models import as_model
from onnxbake.graphs.state import State
from tests.support.checkpoints.tiny import bake_untried
from tests.support.inputs.texts import PROSE

MODULUS = 101


@dataclass(frozen=True)
class Total:
    """A recurrent state, quite unlike a KV cache: one integer a row, which starts above 0."""

    total: Array
    prompt = ()

    @property
    def tensors(self):
        return [self.total]

    def restore(self, tensors, lengths):
        return Total(*tensors)

    def keep(self, rows, lengths):
        return Total(self.total[rows])


class Summing:
    """A model that likes best the sum of all tokens so far, and then the tokens just above it."""

    decoder_only, is_recurrent, supports_drafts, short_context = True, True, False, None

    def __init__(self, transformer, layers):
        real = as_model(transformer, layers)
        self.vocab_size = self.input_vocab_size = real.vocab_size
        self.max_positions = real.max_positions

    def start(self, ids):
        is_read = arange(ids.size(1)) < (ids >= 0).sum(1)[:, None] - 1  # `forward` gets the last.
        return State([Total(where(is_read, ids, 0).sum(1) + MODULUS)], ids[:, 0] * 0, [])

    def forward(self, tokens, state, rows):
        total = state.layers[0].total + tokens[:, 0]
        rank = arange(self.vocab_size) - total[:, None] % MODULUS
        logits = where(rank == 0, 0.0, where((rank > 0) & (rank < 3), -9.0, -99.0))
        return lambda _: logits, state.extended([Total(total)], 1)


def bake_summing(shelf, tmp_path, search):
    with mock.patch("onnxbake.builders.tasks.generate.model.as_model", Summing):
        return bake_untried(shelf.checkpoint("gpt2"), tmp_path / "b.onnx", search=search)


def test_the_loop_engine_selects_the_rows_of_a_recurrent_state(shelf, tmp_path):
    bundle = onnxbake.Bundle(bake_summing(shelf, tmp_path, "loop"), threads=1)
    prompts = [PROSE[0][:length] for length in (20, 1, 12)]  # So that rows finish one by one.
    for beams in (1, 3):
        rows = bundle.run(prompts, max_length=24, num_beams=beams, eos_token_id=[MODULUS + 9])
        assert len({len(best.output_ids) for (best,) in rows}) == len(prompts)
        for (best,) in rows:
            ids = list(best.input_ids)
            while len(ids) < 24:
                ids.append(sum(ids) % MODULUS)
            assert best.input_ids + best.output_ids == ids


def test_the_contrib_engine_refuses_a_recurrent_state(shelf, tmp_path):
    with pytest.raises(onnxbake.BakeError, match=r"only KV caches.*--search loop"):
        bake_summing(shelf, tmp_path, "contrib")
