"""Extended grapheme clusters, by the rules of Unicode Standard Annex 29."""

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
_HANGUL = {"L": ("L", "V", "LV", "LVT"), "LV": "VT", "V": "VT", "LVT": "T", "T": "T"}


def cluster_starts(codes: Array, unicode: Unicode) -> Array:
    """True where a cluster starts. A mark is a cluster of its own."""
    masks = [unicode.having(f"Grapheme_Cluster_Break={name}") for name in _KINDS[1:]]
    kinds = look_up(np.select(masks, range(1, len(_KINDS))), codes, _KINDS.index("Control"))

    def of_kind(name: str) -> Array:
        return kinds == _KINDS.index(name)

    def having(prop: str) -> Array:
        return member(unicode.having(prop), codes)

    def before_run(run: Array) -> Array:
        """The position of the last character before this one that is not in `run`."""
        return previous(last_true(~run), 0)

    pairs = flags([_joins(left, right) for left in _KINDS for right in _KINDS])
    joined = pairs[previous(kinds, _KINDS.index("Control")) * len(_KINDS) + kinds]

    # Flags are pairs of regional indicators.
    indicator = of_kind("Regional_Indicator")
    second_of_flag = indicator & ((arange(codes.size()) - before_run(indicator)) % 2 == 0)

    # A pictograph, any extenders, a zero-width joiner, and another pictograph.
    pictograph = having("Extended_Pictographic")
    joiner = of_kind("ZWJ") & pictograph[before_run(of_kind("Extend"))]
    emoji = pictograph & previous(joiner, False)

    # Two Indic consonants, with a linker among the extenders between them.
    consonant, linker = having("InCB=Consonant"), having("InCB=Linker")
    base = before_run(linker | having("InCB=Extend"))
    conjunct = consonant & consonant[base] & (last_true(linker) > base)

    return ~(joined | second_of_flag | emoji | conjunct)


def _joins(left: str, right: str) -> bool:
    """The rules that need only two neighbours."""
    if left in _CONTROLS or right in _CONTROLS:
        return (left, right) == ("CR", "LF")
    extends = right in ("Extend", "ZWJ", "SpacingMark")
    return extends or left == "Prepend" or right in tuple(_HANGUL.get(left, ()))
