"""Changes the sampling rate to 16 kHz, with a windowed sinc filter that is applied as a matmul.

The output is computed in blocks of a hundredth of a second. A block starts a fraction of a sample
into the input, and has the filter matrix of that fraction. The fractions repeat with a period of
at most 100 blocks: 1 at 44,100 Hz, 2 at 22,050 Hz and 4 at 11,025 Hz.
"""

import math
from collections.abc import Callable

from onnxbake.graphs.audio.parameters import RATE
from onnxbake.graphs.core.array import FLOAT, Array, Size, op
from onnxbake.graphs.core.functions import arange, maximum, minimum, table, where

_BLOCKS_PER_SECOND = 100
_BLOCK = RATE // _BLOCKS_PER_SECOND

_RADIUS = 64
"""How far the filter reaches to each side, in samples at the lower of the two rates."""

_CUTOFF = 0.96
_STEEPNESS = 9.0
"""With these, the filter is flat up to 91% of the lower rate's Nyquist frequency, and it lowers
what lies beyond that frequency by 80 dB, which is the whole range of Whisper's features."""


class Resampler:
    """Holds the filters for the input's `rate`, which is an int64 scalar."""

    def __init__(self, rate: Array) -> None:
        self._rate = rate
        periods = [_BLOCKS_PER_SECOND // math.gcd(n, _BLOCKS_PER_SECOND) for n in range(100)]
        self._period = table(periods)[rate % _BLOCKS_PER_SECOND]
        lower_rate = minimum(rate, RATE)
        # At 16 kHz nothing is resampled, so the filters are not worth computing.
        is_needed = (rate != RATE).astype(rate.dtype)
        self._reach = _RADIUS * rate // lower_rate + 1
        self._width = (rate // _BLOCKS_PER_SECOND + 2 * self._reach + 2) * is_needed

        # Times are counted in 16,000ths of an input sample, so that they are exact.
        starts = arange(self._period) * rate % _BLOCKS_PER_SECOND * _BLOCK
        outputs = starts[:, None, None] + arange(_BLOCK) * rate  # [period, 1, _BLOCK]
        inputs = (arange(self._width) - self._reach)[:, None] * RATE  # [width, 1]
        scale = lower_rate.astype(FLOAT) / rate.astype(FLOAT)
        distances = (inputs.astype(FLOAT) - outputs.astype(FLOAT)) * (scale / RATE)
        self._filters = _low_pass(distances) * scale  # [period, width, _BLOCK]

    def span(self, read: Callable[[Array, Array], Array], start: Array, count: Size) -> Array:
        """Return `count` samples of the output from `start` on, which must not be negative.

        `read(start, count)` returns samples of the input, with zeros beyond its ends.
        """
        period_samples = self._period * _BLOCK
        first, last = start // period_samples, (start + count) // period_samples
        periods = first + arange(last - first + 1)
        blocks = periods * self._period + arange(self._period)[:, None]  # [period, periods]
        offsets = blocks * self._rate // _BLOCKS_PER_SECOND
        origin = offsets[0, 0]
        samples = read(origin - self._reach, offsets[-1, -1] - origin + self._width)

        indices = (offsets - origin)[:, :, None] + arange(self._width)
        rows = samples[indices.reshape(-1)].reshape(self._period, -1, self._width)
        output = (rows @ self._filters).transpose(1, 0, 2).reshape(-1)
        skipped = start - first * period_samples
        return output[skipped : skipped + count]


def _low_pass(distances: Array) -> Array:
    """The filter's weight at each distance, in samples at the lower rate.

    The window is the exponential of a semicircle, which is as good as Kaiser's and needs no Bessel
    function.
    """
    angles = distances * (math.pi * _CUTOFF)
    sinc = where(angles == 0.0, 1.0, op.Sin(angles) / angles)
    inside = 1.0 - distances * distances / _RADIUS**2
    window = op.Exp((op.Sqrt(maximum(inside, 0.0)) - 1.0) * _STEEPNESS)
    return where(inside > 0.0, sinc * window * _CUTOFF, 0.0)
