"""Whisper's log-mel features, equal to those of transformers' `WhisperFeatureExtractor`.

A frame is 400 samples around every 160th one. Its Fourier transform is a matmul, because ONNX
Runtime's `STFT` is slow for a size that is no power of two. No feature is more than 80 dB below the
loudest of the whole recording, so `peak` goes through the recording once before any `window`.
"""

import math

import numpy as np
import numpy.typing as npt

from onnxbake.graphs.audio.parameters import RATE
from onnxbake.graphs.audio.recording import Recording
from onnxbake.graphs.core.array import FLOAT, Array, call, constant, op
from onnxbake.graphs.core.control import for_loop
from onnxbake.graphs.core.functions import clip, concat, maximum, minimum, pad, scalar
from onnxbake.graphs.core.trace import scope

HOP_LENGTH = 160
"""The samples from one frame to the next."""

N_FFT = 400
"""The samples of a frame."""

_HALF = N_FFT // 2
_LEAST_POWER = 1e-10
_RANGE = 1e-8
"""The least power that a feature shows, as a share of the recording's peak."""

_PEAK_FRAMES = 500
"""The frames that `peak` computes at a time. So few stay in the processor's cache."""


class LogMel:
    """The features of a recording, in `bins` bands. The model reads `window_frames` at a time.

    A recording that is shorter than one window is filled up with silence.
    """

    def __init__(self, recording: Recording, bins: int, window_frames: int) -> None:
        self._recording, self._bins, self._window_frames = recording, bins, window_frames
        self._length = maximum(recording.length, window_frames * HOP_LENGTH)
        self.frames = self._length // HOP_LENGTH
        """The number of frames, which is at least that of a window."""

        # The later frames hold only the silence that was added, and need no transform.
        self._sounding = minimum((recording.length + _HALF) // HOP_LENGTH + 1, self.frames)

    @scope("peak")
    def peak(self) -> Array:
        """Return the largest power of any band in any frame. This also checks the samples."""

        def with_block(index: Array, peak: Array) -> Array:
            first = index * _PEAK_FRAMES
            count = minimum(self._sounding - first, _PEAK_FRAMES)
            return maximum(peak, self._power(first, count).max())

        blocks = (self._sounding + _PEAK_FRAMES - 1) // _PEAK_FRAMES
        return for_loop(self._recording.checked(blocks), with_block, scalar(_LEAST_POWER))

    @scope("log_mel")
    def window(self, seek: Array, peak: Array) -> Array:
        """Return the features [window_frames, bins] from the frame `seek`, which is below `frames`.

        Those after the last frame are 0, as in transformers' long-form generation.
        """
        present = minimum(self.frames - seek, self._window_frames)
        sounding = clip(self._sounding - seek, 1, present)
        power = pad(self._power(seek, sounding), 0, present - sounding, 0.0, axis=0)
        power = maximum(power, maximum(peak * _RANGE, _LEAST_POWER))
        features = op.Log(power) * (0.25 / math.log(10)) + 1.0  # (log10(power) + 4) / 4
        return pad(features, 0, self._window_frames - present, 0.0, axis=0)

    def _power(self, first: Array, count: Array) -> Array:
        """The power [count, bins] of the frames from `first` on."""
        hops = self._samples(first, count).reshape(count + 2, HOP_LENGTH)
        frames = concat([hops[:-2], hops[1:-1], hops[2:, : N_FFT - 2 * HOP_LENGTH]], axis=1)
        spectrum = frames @ constant(_fourier_basis(), FLOAT, "fourier_basis")
        real, imaginary = call("Split", spectrum * spectrum, outputs=2, axis=1, num_outputs=2)
        return (real + imaginary) @ constant(_mel_filters(self._bins), FLOAT, "mel_filters")

    def _samples(self, first: Array, count: Array) -> Array:
        """The `count + 2` hops that those frames lie in. The recording's ends are mirrored."""
        start = first * HOP_LENGTH - _HALF
        stop = start + (count + 2) * HOP_LENGTH
        inner_start, inner_stop = maximum(start, 0), minimum(stop, self._length)
        samples = self._recording.span(inner_start, inner_stop - inner_start)
        samples = pad(samples, 0, inner_stop - inner_start - samples.size(), 0.0)
        margins = concat([(inner_start - start)[None], (stop - inner_stop)[None]])
        return op.Pad(samples, margins, mode="reflect").declare(FLOAT, 1)


def _fourier_basis() -> npt.NDArray[np.float64]:
    """The cosines and then the sines [N_FFT, 2 * _HALF], under a Hann window.

    The frequency 0 is left out, since it lies in no mel band.
    """
    angles = 2 * np.pi * np.arange(N_FFT)[:, None] / N_FFT
    phases = angles * np.arange(1, _HALF + 1)
    return np.asarray((0.5 - 0.5 * np.cos(angles)) * np.hstack([np.cos(phases), np.sin(phases)]))


def _mel_filters(bins: int) -> npt.NDArray[np.float64]:
    """Triangles of equal area [_HALF, bins] on Slaney's scale, from 0 Hz to half the rate.

    That scale is linear up to 15 mels, which are 1,000 Hz, and logarithmic from there.
    """
    log_step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(RATE / 2 / 1000) / log_step, bins + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    low, middle, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.arange(1, _HALF + 1)[:, None] * RATE / N_FFT
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low))
