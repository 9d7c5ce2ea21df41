"""Reading a prompt in stages changes no bit of the state, and bounds the memory."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness.resident import megabytes
from onnxbake.graphs.core.functions import scalar
from onnxbake.graphs.description.transformer import (
    Attention,
    Block,
    Convolution,
    FeedForward,
    Heads,
    Linear,
    Norm,
    ShortConvolution,
    Stack,
    Weight,
)
from onnxbake.graphs.layers.choice import layers_for
from onnxbake.graphs.models.transformer import prefill
from onnxbake.graphs.models.transformer.stack import StackRunner
from tests.support.running.traced import traced

pytestmark = pytest.mark.oldest

WIDTH, VOCAB = 64, 50
MIXED = "cfwfwcwfc"
WINDOWS = {"w": 10, "l": 3000}


def random_stack(kinds):
    """A letter is a block, with `f`ull attention, a `w`indow, a `l`ong one or a `c`onvolution."""
    random = np.random.default_rng(0)

    def weight(*shape):
        values = random.standard_normal(shape, np.float32) / 8
        return Weight(f"weight_{random.integers(2**62)}", shape, lambda: values)

    def linears(*names, outputs=WIDTH):
        return {name: Linear(weight(outputs, WIDTH), None) for name in names}

    def norm():
        return Norm(weight(WIDTH).scaled(8), None, 1e-5)

    def mixer(kind):
        if kind == "c":
            parts = linears("input", outputs=3 * WIDTH) | linears("output")
            convolution = Convolution(weight(WIDTH, 1, 3), None)
            return ShortConvolution(norm=norm(), convolution=convolution, **parts)
        parts, window = linears("query", "key", "value", "output"), WINDOWS.get(kind)
        return Attention(norm=norm(), heads=Heads(1, 1, WIDTH, 0.1), window=window, **parts)

    def feed_forward():
        return FeedForward(norm=norm(), gate=None, activation="relu", **linears("up", "down"))

    blocks = [Block(mixer(kind), feed_forward()) for kind in kinds]
    return Stack(embedding=weight(VOCAB, WIDTH), blocks=blocks, final_norm=norm())


def prefill_of(kinds):
    runner = StackRunner(random_stack(kinds), layers_for("fp32", portable=False))
    return prefill.Prefill(runner)


def traced_state(read, *inputs):
    return traced(lambda *values: [x.reshape(-1) for x in read(*values).flatten()], *inputs)


def random_ids(*lengths, width=None):
    ids = np.random.default_rng(0).integers(VOCAB, size=(len(lengths), width or max(lengths)))
    return np.where(np.arange(ids.shape[1]) < np.array(lengths)[:, None], ids, -1)


@pytest.mark.parametrize(
    ("kinds", "sizes"),
    [("f" * 30, [6, 6, 6, 5, 4, 3]), ("f", [1]), ("wwcc", [4]), (MIXED, [3, 4, 2])],
)
def test_stages_share_the_caches_that_grow(kinds, sizes):
    assert list(map(len, prefill._stages(random_stack(kinds)))) == sizes


def test_neither_stages_nor_spare_padding_change_the_state(monkeypatch):
    lengths = 300, 5, 129
    found = traced_state(prefill_of(MIXED).read, ("INT64", 2))(random_ids(*lengths, width=450))
    monkeypatch.setattr(prefill, "_STAGE_ENDS", ())
    in_one_stage = traced_state(prefill_of(MIXED).read, ("INT64", 2))
    np.testing.assert_equal(found, in_one_stage(random_ids(*lengths, width=450)[:, :300]))


@pytest.mark.parametrize("kinds", [MIXED, "fff"])
def test_every_stage_goes_on_from_an_earlier_prompt(kinds):
    reader, ids = prefill_of(kinds), random_ids(420)

    def read_after(old, new):
        return reader.read_after(new, reader.read(old), scalar(150))

    # The start of the new prompt is other than it claims, which shows if it is read again.
    disguised = np.where(np.arange(420) < 128, 0, ids)
    found = traced_state(read_after, ("INT64", 2), ("INT64", 2))(ids[:, :150], disguised)
    np.testing.assert_equal(found, traced_state(reader.read, ("INT64", 2))(ids))


@pytest.mark.parametrize(("kind", "kept"), [("f", 4000), ("l", WINDOWS["l"] + 128)])
def test_a_long_prompt_needs_under_twice_the_memory_of_its_cache(kind, kept):
    blocks, tokens = 20, 4000
    read = traced_state(prefill_of(kind * blocks).read, ("INT64", 2))
    read(random_ids(1))
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = megabytes("VmRSS")
    cache = sum(x.nbytes for x in read(random_ids(tokens)))
    assert cache == pytest.approx(blocks * kept * 2 * WIDTH * 4, rel=0.01)
    assert megabytes("VmHWM") - before < 2 * cache / 1e6
