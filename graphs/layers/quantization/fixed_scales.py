"""Chooses one scale for all the tokens that an encoder's int8 matmul is given.

Finding a scale for each token takes several passes over a matmul's input and its result. The output
of a norm needs none, since its tokens are all of about the same size. Nor does that of attention,
which averages values that were computed from such tokens. A fixed scale is coarser for most tokens,
and equalizing the channels by their measured sizes makes up for that.
"""

from typing import NamedTuple

import numpy as np

from onnxbake.graphs.description.transformer import Floats, Linear
from onnxbake.graphs.layers.quantization.feedback import TINY, input_moments
from onnxbake.graphs.layers.quantization.quantize import hadamard_rotate

_MAX_SPREAD = 3.0
"""Each token keeps a scale of its own if the largest is over this many times the median one."""

_NOISE = 0.01
"""This share of the mean is added to each channel's size, since other text will differ."""


class FixedScale(NamedTuple):
    """How to quantize the input of a linear layer."""

    factors: Floats | None
    """[inputs]: multiply the input by these before rotating it. None if it arrives rotated."""

    absmax: float | None
    """Measured after the rotation. None if each token is to have a scale of its own after all."""

    moments: Floats
    """Measured after the rotation too."""


def fixed_scale(samples: Floats, linear: Linear) -> FixedScale | None:
    """Return the scale for inputs like `samples` [tokens, inputs], if one suits them all."""
    factors = None
    if linear.input_form == "plain":
        # The error is least if each channel is as large in the input as it is in the weight.
        factors = np.sqrt(_sizes(linear.weight.read()) / _sizes(samples))
        samples = hadamard_rotate(samples * factors)
    absmaxes = np.abs(samples).max(1) + TINY
    if absmaxes.max() > _MAX_SPREAD * np.median(absmaxes):
        return None
    return FixedScale(factors, float(absmaxes.max()), input_moments(samples))


def _sizes(rows: Floats) -> Floats:
    """Return the root mean square of each column, over the mean of those."""
    sizes = np.sqrt(np.square(rows).mean(0)) + TINY
    return np.asarray(sizes / sizes.mean() + _NOISE, np.float32)
