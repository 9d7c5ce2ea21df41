"""Finds the next window in which somebody may speak.

Whisper invents text for silence, hiss and hum, and is often too sure of it for its own signs of no
speech to help. Such sounds are steady, whereas speech rises and falls several times a second. So a
window is silent if no band of its spectrum ever rises much above its own mean. That does not depend
on how loud the recording is, and it saves running the model.
"""

from typing import NamedTuple

from onnxbake.graphs.audio.log_mel import LogMel
from onnxbake.graphs.core.array import Array, op
from onnxbake.graphs.core.control import while_loop
from onnxbake.graphs.core.functions import full, maximum, pad, scalar, where
from onnxbake.graphs.core.trace import scope

_BLOCK_FRAMES, _BAND_BINS = 10, 8
"""Features are averaged over a tenth of a second and a few bins, which evens out noise."""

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
        """Return the most decibels by which any band of the `features` exceeds its mean."""
        blocks, bands = maximum(features.size(0) // _BLOCK_FRAMES, 1), self.bins // _BAND_BINS
        features = pad(features, 0, _BLOCK_FRAMES, 0.0, axis=0)
        features = features[: blocks * _BLOCK_FRAMES, : bands * _BAND_BINS]
        by_block = op.ReduceMean(features.reshape(blocks, _BLOCK_FRAMES, -1), [1], keepdims=0)
        levels = op.ReduceMean(by_block.reshape(blocks, bands, _BAND_BINS), [2], keepdims=0)
        return maximum((levels - op.ReduceMean(levels, [0])).max(), 0.0) * _DECIBELS
