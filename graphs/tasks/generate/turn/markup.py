"""The markup of a turn, in the bytes that a grammar reads. This file adds no nodes.

A special token has no bytes, as the output leaves it out. One that is a part of the markup is given
one of the `STAND_INS` as its only byte.
"""

from collections.abc import Sequence
from typing import NamedTuple

STAND_INS = range(0xF5, 0xFF)
"""Bytes that UTF-8 never uses, so that no text and no caller's grammar has them."""

LINE_BREAK = ord("\n")
LONGEST_GAP = 3
"""So many line breaks after the reasoning are markup too."""


class ReasoningMarkup(NamedTuple):
    opening: bytes
    closing: bytes


class CallMarkup(NamedTuple):
    """The calls of a turn are written as:

    marker before_name NAME before_arguments ARGUMENTS
        (separator NAME before_arguments ARGUMENTS)* closing
    """

    markers: Sequence[bytes]
    """What begins the calls. The first is the template's, and the others are spellings of it."""

    before_name: bytes
    before_arguments: bytes
    separator: bytes | None
    """None if a turn has at most one call."""

    closing: bytes

    @property
    def is_bare(self) -> bool:
        """Whether the marker is JSON's own bracket, and so counts only as an answer's start."""
        return self.markers[0] in (b"{", b"[")


class Markup(NamedTuple):
    reasoning: ReasoningMarkup | None
    calls: CallMarkup | None
    returns_reasoning: bool
    """Whether the bundle has the output `reasoning`. Only then may a model open its reasoning.

    Otherwise it reasons only if the prompt has opened that.
    """

    @property
    def own_opening(self) -> bytes | None:
        """The marker with which the model may open its reasoning itself."""
        return self.reasoning.opening if self.reasoning and self.returns_reasoning else None
