"""Extended grapheme clusters, by the rules of Unicode Standard Annex 29.

A cluster is what a reader sees as one character, such as a letter with its accents or a flag. The
`Precompiled` normalizer needs them, and so do the tasks that give spans of a text.
"""

import numpy as np

from onnxbake.graphs.core.array import Array
from onnxbake.graphs.core.functions import arange, previous
from onnxbake.graphs.core.ragged import last_true
from onnxbake.graphs.tokenizer.description import Unicode
from onnxbake.graphs.tokenizer.tables.lookup import flags, look_up, member

_KINDS = (
    *("Other", "Control", "CR", "LF", "Extend", "ZWJ", "SpacingMark", "Prepend"),
    *("L", "V", "T", "LV", "LVT", "Regional_Indicator"),
)
_CONTROLS = ("Control", "CR", "LF")
_HANGUL = {
    "L": ("L", "V", "LV", "LVT"),
    "LV": ("V", "T"),
    "V": ("V", "T"),
    "LVT": ("T",),
    "T": ("T",),
}
"""For each kind of Hangul jamo or syllable, the kinds that continue its cluster."""

_PROPERTIES = ("Extended_Pictographic", "InCB=Consonant", "InCB=Linker", "InCB=Extend")
_KIND_BITS = 4
"""One table serves all the rules. An entry has the kind, and above that a bit for each property."""

_JOINING_KINDS = (
    "CR",
    "Extend",
    "ZWJ",
    "SpacingMark",
    "Prepend",
    "L",
    "V",
    "T",
    "Regional_Indicator",
)
"""Every cluster of several code points has a linker, or a character of one of these kinds."""


def may_have_clusters(codes: Array, unicode: Unicode) -> Array:
    """Whether any cluster may have several code points. Most Chinese or Russian text has none."""
    properties = ["InCB=Linker", *(f"Grapheme_Cluster_Break={kind}" for kind in _JOINING_KINDS)]
    return member(np.any([*map(unicode.with_property, properties)], axis=0), codes).any()


def cluster_starts(codes: Array, unicode: Unicode) -> Array:
    """A mask that is true where a cluster starts. A marker is a cluster of its own."""
    masks = [unicode.with_property(f"Grapheme_Cluster_Break={name}") for name in _KINDS[1:]]
    bits = {prop: 1 << place for place, prop in enumerate(_PROPERTIES, _KIND_BITS)}
    values = np.select(masks, range(1, len(_KINDS)))
    for prop, bit in bits.items():
        values[unicode.with_property(prop)] |= bit
    entries = look_up(values, codes, _KINDS.index("Control"))
    kinds = entries & ((1 << _KIND_BITS) - 1)

    def of_kind(name: str) -> Array:
        return kinds == _KINDS.index(name)

    def has_property(prop: str) -> Array:
        return (entries & bits[prop]) > 0

    def before_run(run: Array) -> Array:
        """The position of the last character before this one that is not in `run`."""
        return previous(last_true(~run), 0)

    pairs = flags([_joins(left, right) for left in _KINDS for right in _KINDS])
    joined = pairs[previous(kinds, _KINDS.index("Control")) * len(_KINDS) + kinds]

    # Flags are pairs of regional indicators.
    indicator = of_kind("Regional_Indicator")
    second_of_flag = indicator & ((arange(codes.size()) - before_run(indicator)) % 2 == 0)

    # A pictograph, any extenders, a zero-width joiner, and another pictograph.
    pictograph = has_property("Extended_Pictographic")
    joiner = of_kind("ZWJ") & pictograph[before_run(of_kind("Extend"))]
    emoji = pictograph & previous(joiner, False)

    # Two Indic consonants, with a linker among the extenders between them.
    consonant, linker = has_property("InCB=Consonant"), has_property("InCB=Linker")
    base = before_run(linker | has_property("InCB=Extend"))
    conjunct = consonant & consonant[base] & (last_true(linker) > base)

    return ~(joined | second_of_flag | emoji | conjunct)


def _joins(left: str, right: str) -> bool:
    """Whether neighbours of these kinds share a cluster, by the rules that need no more context."""
    if left in _CONTROLS or right in _CONTROLS:
        return (left, right) == ("CR", "LF")
    extends = right in ("Extend", "ZWJ", "SpacingMark")
    return extends or left == "Prepend" or right in _HANGUL.get(left, ())
