"""`Recording`: the caller's audio, checked, and seen as one channel at 16 kHz."""

from onnxbake.graphs import limits
from onnxbake.graphs.audio.parameters import RATE
from onnxbake.graphs.audio.resampling import Resampler
from onnxbake.graphs.core.array import Array, Size, op
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import clip, maximum, pad, where
from onnxbake.graphs.core.trace import scope

_LOUDEST = 16.0
"""A float recording may exceed 1 a little. Larger samples are integers that were not scaled."""

_CANCELLED = 1e-3
"""Channels of opposite phase cancel out. If their mean has less than this share of the first one's
energy, that channel is heard alone."""


class Recording:
    """`audio` is a float vector, and `rate` and `channels` are those of `AUDIO_PARAMETERS`."""

    def __init__(self, audio: Array, rate: Array, channels: Array) -> None:
        self._audio, self._rate, self._channels = audio, rate, channels
        with scope("audio"):
            size = audio.size()
            is_whole = size % channels == 0
            count = require(
                size // channels, is_whole, "audio must have as many samples for each channel"
            )
            fits = (count <= rate * (limits.AUDIO_HOURS * 3600)) & (size <= limits.AUDIO_SAMPLES)
            self._count = require(count, fits, limits.TOO_MUCH_AUDIO)
            self._resampler = Resampler(rate)
            self.length = (self._count * RATE + rate - 1) // rate
            """The number of samples at 16 kHz."""

    def checked(self, x: Array) -> Array:
        """Return `x`, once every sample is found in range. This reads the whole recording."""
        total = self._audio.sum()  # The largest value may pass over a NaN, but a sum cannot.
        x = require(x, total == total, "audio must not hold NaN")
        is_too_loud = maximum(self._audio.max(), -self._audio.min()) > _LOUDEST
        message = "audio must have samples from -1 to 1: divide 16-bit samples by 32768"
        return require(x, ~is_too_loud, message)

    def span(self, start: Array, count: Size) -> Array:
        """Return `count` samples from `start` on, or fewer if the recording ends before that."""
        count = clip(self.length - start, 0, count)
        return cond(
            self._rate == RATE,
            lambda: self._mixed(start, count),
            lambda: self._resampler.span(self._mixed, start, count),
        )

    def _mixed(self, start: Array, count: Array) -> Array:
        """The mean of the channels at the caller's rate, with zeros beyond the recording's ends."""
        first, stop = clip(start, 0, self._count), clip(start + count, 0, self._count)
        samples = self._audio[first * self._channels : stop * self._channels]

        def mean() -> Array:
            frames = samples.reshape(stop - first, self._channels)
            both, one = op.ReduceMean(frames, [1], keepdims=0), frames[:, 0]
            return where((both * both).sum() < (one * one).sum() * _CANCELLED, one, both)

        mixed = cond(self._channels == 1, lambda: samples, mean)
        before = clip(-start, 0, count)
        return pad(mixed, before, count - before - (stop - first), 0.0)
