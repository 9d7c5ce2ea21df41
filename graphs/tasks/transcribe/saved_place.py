"""What one call of a stream hands to the next, through `next_state.*` and `state.*`.

No window depends on an earlier one's tokens, so that is only a place in the recording. The caller
gives the recording again, and a few of its samples enter the checksums.
"""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from onnxbake.graphs.core.array import FLOAT, INT64, Array
from onnxbake.graphs.core.checks import require
from onnxbake.graphs.core.control import cond
from onnxbake.graphs.core.functions import concat, pad
from onnxbake.graphs.core.signature import add_input, add_output
from onnxbake.graphs.core.trace import scope
from onnxbake.graphs.tasks.generate.stream.checksums import Checksums, Summary

_TYPES = {"place": INT64, "peak": FLOAT, "checksum": INT64, "norms": FLOAT}

_CHECKED_SAMPLES = 4096


class Place(NamedTuple):
    """How far a transcription has come. All are scalars."""

    seek: Array
    """The frame at which the next window starts."""

    language: Array
    has_lost_text: Array
    peak: Array
    """What `LogMel.peak` found, which would otherwise take each call a pass over the recording."""


class SavedPlace:
    """The state of a stream over `audio`, whose layout is the vector of integers `layout`."""

    @scope("state")
    def __init__(self, audio: Array, layout: Array) -> None:
        self._bundle_id = secrets.randbits(32)
        self._sizes = concat([audio.size()[None], layout])
        self._samples = audio[:: audio.size() // _CHECKED_SAMPLES + 1]
        doc = "Opaque. Empty to start afresh, or else the last call's next_state.{}."
        self._inputs = [
            add_input(f"state.{name}", dtype, ["0"], doc.format(name))
            for name, dtype in _TYPES.items()
        ]

    @scope("state")
    def place_or(self, start: Callable[[], Place]) -> Place:
        """Return the place that the caller's state holds, or without one, `start()`."""
        place, peak, *claimed = self._inputs

        def saved() -> Place:
            message = (
                "state is from another bundle or other audio, or was changed: give the same audio,"
                " and feed each next_state.X of one call back as state.X, or leave them all empty"
            )
            is_valid = self._checksums(place, peak).matches(Checksums(*claimed))
            checked = require(pad(place, 0, 3, 0), is_valid, message)
            return Place(checked[0], checked[1], checked[2] > 0, pad(peak, 0, 1, 0.0)[0])

        is_given = concat([x.size()[None] for x in self._inputs]).max() > 0
        return Place(*cond(is_given, saved, start))

    @scope("state")
    def add_outputs(self, reached: Place) -> None:
        *integers, peak = (x[None] for x in reached)
        place = concat([x.astype(INT64) for x in integers])
        for name, x in zip(_TYPES, [place, peak, *self._checksums(place, peak)], strict=True):
            doc = f"Opaque. Feed it to the next call as state.{name}."
            add_output(f"next_state.{name}", x, ["0"], doc)

    def _checksums(self, place: Array, peak: Array) -> Checksums:
        summary = Summary.of([place, peak, self._samples])
        return Checksums.of(self._sizes, [summary], self._bundle_id)
