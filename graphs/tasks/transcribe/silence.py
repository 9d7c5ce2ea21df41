"""Finds the next window in which somebody may speak.

Whisper invents text for silence, hiss and hum, and is often too sure of it for its own signs of no
speech to help. Such sounds are steady, whereas speech rises and falls several times a second. So a
window is silent if no band of its spectrum ever rises much above its own median over the seconds
around. Unlike a mean, that median follows a fade or a step, as where zeros pad a recording. The
test does not depend on how loud the recording is, and it saves running the model.
"""

from typing import NamedTuple

from onnxbake.graphs.audio.log_mel import LogMel
from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import (
    arange,
    clip,
    full,
    maximum,
    minimum,
    pad,
    scalar,
    table,
    top_k,
    where,
)
from onnxbake.graphs.core.trace import scope

_BLOCK_FRAMES, _BAND_BINS = 10, 8
"""Features are averaged over a tenth of a second and a few bins, which evens out noise."""

_CLICK_FRAMES = 3
"""A click is in so many frames. The loudest ones of each block are therefore left out."""

_AROUND_BLOCKS, _SHIFT_BLOCKS = 31, 10

_DECIBELS = 40.0
"""What a difference of 1 between two features stands for."""


class Window(NamedTuple):
    """The features [frames, bins] from the frame `seek` on."""

    seek: Array
    features: Array


class Windows(NamedTuple):
    """The windows of a recording. Each has `size` frames of `bins` features."""

    log_mel: LogMel
    peak: Array
    size: int
    bins: int

    recorded_frames: Array
    """Those that hold the recording, and not the silence that fills up a short one."""

    threshold: Array
    """In decibels. At 0, no window is silent."""

    @scope("silence")
    def first_sounding(self, seek: Array) -> Window:
        """Return the first window from `seek` on that is not silent, or a `seek` past the end."""

        def look(seek: Array, *_: Array) -> list[Array]:
            features = self.log_mel.window(seek, self.peak)
            recorded = features[: maximum(self.recorded_frames - seek, 0)]
            is_silent = self._rise(recorded) < self.threshold
            return [where(is_silent, seek + self.size, seek), features, is_silent]

        def goes_on(seek: Array, _features: Array, is_silent: Array) -> Array:
            return is_silent & (seek < self.log_mel.frames)

        seek, features, _ = while_loop(goes_on, look, [seek, full([0, 0], 0.0), scalar(True)])
        return Window(seek, features)

    def _rise(self, features: Array) -> Array:
        """Return the most decibels by which any band exceeds its median over the time around."""
        levels = self._levels(features)
        blocks = levels.size(1)
        count = minimum(blocks, _AROUND_BLOCKS)
        firsts = clip(arange(blocks) - count // 2, 0, blocks - count)
        around = op.Gather(levels, firsts[:, None] + arange(count), axis=1)
        medians = top_k(around, count // 2 + 1)[0][:, :, -1]
        # Beside a step, the median is that of the quietest blocks. One further away is not.
        nearby = clip(arange(blocks)[:, None] + table([-1, 0, 1]) * _SHIFT_BLOCKS, 0, blocks - 1)
        baselines = op.ReduceMax(op.Gather(medians, nearby, axis=1), [2], keepdims=0)
        return (levels - baselines).max() * _DECIBELS

    def _levels(self, features: Array) -> Array:
        """Return the level of each band in each block, as [bands, blocks]."""
        blocks, bands = maximum(features.size(0) // _BLOCK_FRAMES, 1), self.bins // _BAND_BINS
        features = pad(features, 0, _BLOCK_FRAMES, 0.0, axis=0)
        features = features[: blocks * _BLOCK_FRAMES, : bands * _BAND_BINS]
        by_frame = op.ReduceMean(features.reshape(-1, bands, _BAND_BINS), [2], keepdims=0)
        by_block = op.Transpose(by_frame).reshape(bands, blocks, _BLOCK_FRAMES)
        loudest_first, _ = top_k(by_block, _BLOCK_FRAMES)
        return op.ReduceMean(loudest_first[:, :, _CLICK_FRAMES:], [2], keepdims=0)
